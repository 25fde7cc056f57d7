package cli

// appHelp keeps the commands in their order, where the library would sort their categories.
const appHelp = `{{.Name}} {{.Version}}: {{.Usage}}

Usage: lintel COMMAND [ARGUMENTS] [FLAGS]
{{$last := ""}}{{range .VisibleCommands}}{{if .Category}}{{if ne .Category $last}}{{$last = .Category}}
{{.Category}}
{{end}}  {{printf "%-14s" .Name}} {{.Usage}}
{{end}}{{end}}
Examples
  lintel demo
  lintel apply -f shop.yaml
  lintel help apply

Exit codes: 0 done; 1 failed or refused; 2 could not ask; 3 rolled back or superseded.
`

// commandHelp takes a command's UsageText as its examples.
const commandHelp = `{{.HelpName}}: {{.Usage}}

Usage: {{.HelpName}}{{if .VisibleCommands}} [COMMAND]{{end}}{{if .ArgsUsage}} {{.ArgsUsage}}{{end}} [FLAGS]
{{if .Description}}
{{.Description}}
{{end}}
Examples
{{indent 2 .UsageText}}
{{if .VisibleCommands}}
Commands
{{range .VisibleCommands}}  {{.Name}}{{"\t"}}{{.Usage}}
{{end}}{{end}}
Flags
{{range .VisibleFlags}}  {{.}}
{{end}}`
