package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"

	"github.com/urfave/cli/v2"

	"lintel/node/api"
	"lintel/node/cli/source"
)

func deleteCommand() *cli.Command {
	return &cli.Command{
		Name: "delete", ArgsUsage: "TENANT...", Before: takes(1, anyNumber),
		Usage:       "delete tenants or shared things, each as a rollout",
		UsageText:   "lintel delete shop\nlintel delete blocks/flood profiles/saas --dry-run",
		Description: "The history stays, so `lintel rollback` undoes it.",
		Flags:       changeFlags(),
		Action: online(func(s *session) error {
			var changes []change
			for _, written := range s.Args().Slice() {
				name, err := source.ParseName(written)
				if err != nil {
					return err
				}
				changes = append(changes, change{subject: name, method: http.MethodDelete, path: source.Route(name)})
			}
			return s.carryOut(changes...)
		}),
	}
}

func rollbackCommand() *cli.Command {
	return &cli.Command{
		Name: "rollback", ArgsUsage: "[TENANT]", Before: takes(0, 1),
		Usage:       "roll an earlier revision out again, or a checkpoint",
		UsageText:   "lintel rollback shop\nlintel rollback profiles/saas --to 3\nlintel rollback --checkpoint 4211 --dry-run",
		Description: "`lintel status TENANT` lists revisions, and `lintel get checkpoints` checkpoints.",
		Flags: changeFlags(
			&cli.Uint64Flag{Name: "to", Aliases: []string{"revision"}, Usage: "the `REVISION` to go back to", DefaultText: "the previous good one"},
			&cli.StringFlag{Name: "checkpoint", Usage: "take every tenant and profile back to the checkpoint of this `ID`"},
			confirmFlag(),
		),
		Action: online(rollBack),
	}
}

func rollBack(s *session) error {
	switch id := s.String("checkpoint"); {
	case id != "" && !s.Args().Present() && !s.IsSet("to"):
		return s.carryOut(change{subject: "checkpoint " + id, method: http.MethodPost, path: "/v1/checkpoints/" + url.PathEscape(id) + "/restore", query: s.query("confirm")})
	case s.IsSet("checkpoint") || s.IsSet("confirm") || !s.Args().Present():
		return usageError(s.Context, errors.New("give either a tenant, with or without --to, or --checkpoint, with or without --confirm"), true)
	}
	name, err := source.ParseName(s.Args().First())
	if err != nil {
		return err
	}
	var request api.RollbackRequest
	if s.IsSet("to") {
		request.Revision = new(s.Uint64("to"))
	}
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return s.carryOut(change{subject: name, method: http.MethodPost, path: source.Route(name) + "/rollback", body: bytes.NewReader(body)})
}
