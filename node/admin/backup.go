package admin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"lintel/node/api"
	"lintel/node/backup"
	"lintel/pipeline"
	"lintel/raftfsm"
)

func (a *API) backupRoutes() []route {
	return []route{
		{method: "GET", path: "/v1/backup", parameters: []string{"recipient"}, handle: a.getBackup},
		{method: "GET", path: "/v1/backups", needs: reading, handle: a.getBackups},
		{method: "POST", path: "/v1/backups", handle: a.storeBackup},
		{method: "POST", path: "/v1/restore", parameters: changing("tenant", "confirm"), handle: a.restoreBackup},
	}
}

// download is the body of an answer that may be long, to a client that may stall.
type download struct {
	w     http.ResponseWriter
	begun bool
}

func (d *download) Write(p []byte) (int, error) {
	if !d.begun {
		d.begun = true
		d.w.Header().Set("Content-Type", "application/octet-stream")
		d.w.Header().Set("Cache-Control", "no-store")
	}
	control := http.NewResponseController(d.w)
	_ = control.SetWriteDeadline(time.Now().Add(bodyTimeout))
	defer func() { _ = control.SetWriteDeadline(time.Time{}) }()
	return d.w.Write(p)
}

func (a *API) getBackup(w http.ResponseWriter, r *http.Request) (err error) {
	var request backup.Request
	if query := r.URL.Query(); query.Has("recipient") {
		if request.Recipients, err = backup.ParseRecipients(strings.Split(query.Get("recipient"), ",")); err != nil {
			return badQuery(err.Error())
		}
	}
	a.catchUp(w, r)
	request.Stale = w.Header().Get("Lintel-Stale") != ""
	out := &download{w: w}
	counts, err := a.Backups.Write(r.Context(), out, request)
	switch {
	case err == nil:
		a.Log.Info("a backup was downloaded", "by", a.author(r), "tenants", counts.Tenants)
	case out.begun:
		a.Log.Warn("the download of a backup broke off", "by", a.author(r), "error", err)
		panic(http.ErrAbortHandler) // a part must not pass for the whole
	case errors.Is(err, backup.ErrUnprotected):
		return fail(http.StatusConflict, "recipient_required", "%v", err)
	case errors.Is(err, backup.ErrNotReady):
		return notReady(err.Error())
	}
	return err
}

func (a *API) getBackups(w http.ResponseWriter, r *http.Request) error {
	var body api.Backups
	if err := a.read(w, r, func(v raftfsm.View) error {
		body.Backups = v.Backups()
		body.Next, _ = backup.Next(v.Policy().Backup, body.Backups)
		return nil
	}); err != nil {
		return err
	}
	return answer(w, http.StatusOK, body)
}

func (a *API) storeBackup(w http.ResponseWriter, r *http.Request) error {
	if err := a.Cluster.Sync(r.Context()); err != nil {
		return err
	}
	switch stored, err := a.Backups.Store(r.Context(), a.author(r)); {
	case errors.Is(err, backup.ErrNoDirectory):
		return fail(http.StatusConflict, "no_backup_directory", "%v", err)
	case errors.Is(err, backup.ErrBusy):
		return fail(http.StatusServiceUnavailable, "busy", "%v", err)
	case errors.Is(err, backup.ErrUnprotected):
		return fail(http.StatusConflict, "recipient_required", "%v", err)
	case stored.Error != "":
		return fail(http.StatusInternalServerError, "backup_failed", "%v", err)
	case err != nil:
		return err
	default:
		return answer(w, http.StatusCreated, stored)
	}
}

// decodeBackupPolicy takes null as it does {}.
func (a *API) decodeBackupPolicy(value json.RawMessage, field **pipeline.BackupPolicy) (problem string) {
	var policy pipeline.BackupPolicy
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&policy); err != nil {
		return fmt.Sprintf(`must be such as {"directory": "/var/backups/lintel", "recipients": ["age1…"], "every": "1h", "keep": 48}: %.200v`, err)
	}
	if _, err := backup.ParseRecipients(policy.Recipients); err != nil {
		return err.Error()
	}
	if strings.HasPrefix(policy.Directory, "/") {
		if err := backup.CheckOutside(policy.Directory, a.Backups.DataDir); err != nil {
			return err.Error()
		}
	}
	*field = &policy
	return ""
}
