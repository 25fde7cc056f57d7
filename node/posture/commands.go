package posture

import (
	"slices"
	"strings"

	"lintel/pipeline"
)

// Access is how the caller reached the admin API, which is how the commands will.
type Access struct {
	// URL is a scheme and an authority.
	URL string
	// Token is set if the API asks for one, and Secret if the cluster has one.
	Token, Secret bool
}

// quote makes one word for a shell.
func quote(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:"
	if word != "" && strings.Trim(word, plain) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// curl calls the API. rest is words for the shell.
func (a Access) curl(method, path string, rest ...string) string {
	words := []string{"curl", "-sS", "--fail-with-body"}
	if a.Token {
		words = append(words, `-H "Authorization: Bearer $(cat <TOKEN_FILE>)"`)
	}
	if method != "GET" {
		words = append(words, "-X", method)
	}
	return strings.Join(slices.Concat(words, []string{quote(a.URL + path)}, rest), " ")
}

// pathOf takes the whole name of a tenant or a shared thing.
func pathOf(name string) string {
	if strings.Contains(name, "/") {
		return "/v1/" + name
	}
	return "/v1/tenants/" + name
}

// store sends what it reads as the named document.
func (a Access) store(name string) string {
	return a.curl("PUT", pathOf(name)+"?wait=true", "--data-binary @-")
}

// edit sends a document back as a jq program leaves it. options is words for the shell.
func (a Access) edit(name, program string, options ...string) string {
	return strings.Join(slices.Concat([]string{a.curl("GET", pathOf(name)), "| jq"}, options, []string{quote(program), "|", a.store(name)}), " ")
}

// lintel is a command that calls the API.
func (a Access) lintel(command string) string {
	command = "lintel " + command + " --admin " + quote(a.URL)
	if a.Token {
		command += " --admin-token-file <TOKEN_FILE>"
	}
	return command
}

// start starts a member again, with more flags if there are any.
func start(n Node, flags ...string) string {
	return strings.Join(slices.Concat([]string{"lintel node --data-dir <DATA_DIR> --name", quote(n.Name)}, flags, []string{"<ITS_OTHER_FLAGS>"}), " ")
}

func restart(n Node, flags ...string) string {
	return "lintel stop --data-dir <DATA_DIR> && " + start(n, flags...)
}

// join starts a new node, with labels if the goal or the other nodes have them.
func (f Facts) join(flags ...string) string {
	seed := "<MEMBER_ADDRESS>"
	if living := f.nodes(Node.alive); len(living) > 0 {
		seed = quote(living[0].Cluster)
	}
	words := append([]string{"lintel node --data-dir <DATA_DIR> --join", seed}, flags...)
	for _, level := range []pipeline.Goal{pipeline.SurviveRegion, pipeline.SurviveZone} {
		flag, placeholder := "--"+string(level), strings.ToUpper(string(level))
		switch {
		case slices.Contains(flags, flag):
		case f.Goal == level:
			words = append(words, flag, "<OTHER_"+placeholder+">")
		case len(f.nodes(func(n Node) bool { return n.labelled(level) })) > 0:
			words = append(words, flag, "<"+placeholder+">")
		}
	}
	words = append(words, "--cluster <CLUSTER_ADDRESS> --http <HTTP_ADDRESS> --https <HTTPS_ADDRESS>")
	if len(f.nodes(Node.public)) > 0 {
		words = append(words, "--public-ip <PUBLIC_IP>")
	}
	if f.Secret {
		words = append(words, "--secret-file <SECRET_FILE>")
	}
	if f.Token {
		words = append(words, "--admin-token-file <TOKEN_FILE>")
	}
	return strings.Join(words, " ")
}

func (f Facts) drain(method string, n Node) string {
	return f.curl(method, "/v1/cluster/nodes/"+n.Name+"/drain")
}

// askAgain is the command of a fix that is only to wait.
func (f Facts) askAgain() []string { return []string{f.lintel("doctor --goal " + string(f.Goal))} }
