package cli

import (
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"lintel/node/schema"
)

func schemaCommand() *cli.Command {
	return &cli.Command{
		Name: "schema", ArgsUsage: "[tenant | profile | openapi]",
		Usage:       "print the JSON Schema of a tenant or a profile, or the API's OpenAPI description",
		UsageText:   "lintel schema > tenant.schema.json\nlintel schema profile\nlintel schema openapi",
		Description: "It needs no node. An editor finds the schema by a document's first line: # yaml-language-server: $schema=tenant.schema.json",
		Action:      printSchema,
	}
}

func printSchema(c *cli.Context) error {
	text, known := map[string]string{"": schema.Tenant, "tenant": schema.Tenant, "profile": schema.Profile, "openapi": schema.OpenAPI}[c.Args().First()]
	if !known || c.NArg() > 1 {
		return usageError(c, fmt.Errorf("give one of tenant, profile and openapi, not %q", c.Args().Slice()), true)
	}
	_, err := io.WriteString(c.App.Writer, text)
	return err
}
