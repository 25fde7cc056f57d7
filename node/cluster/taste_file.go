package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"lintel/cache/dataset"
	"lintel/node/depot"
	"lintel/node/taster"
)

// judgePath takes a dataset's file as it is, since that is too large for a call, and answers with a judgement.
const judgePath = "/v1/judge"

type judgement struct {
	Summary dataset.Summary `json:"summary"`
	Refusal *depot.Refusal  `json:"refusal,omitempty"`
}

// Judge has a dataset's file tasted: here, or for a witness by a serving node.
func (c *Cluster) Judge(ctx context.Context, upload depot.Upload) (dataset.Summary, error) {
	if !c.config.Self.Witness {
		return c.config.Depot.Judge(ctx, upload)
	}
	nodes, err := c.tasters()
	if err != nil {
		return dataset.Summary{}, err
	}
	err = errors.New("none is alive")
	for _, m := range nodes {
		var j judgement
		if j, err = c.judgeAt(ctx, m.ID, upload); err == nil && j.Refusal != nil {
			return j.Summary, j.Refusal
		} else if err == nil {
			return j.Summary, nil
		}
	}
	return dataset.Summary{}, fmt.Errorf("%w: a witness needs a serving node to taste for it: %w", taster.ErrBusy, err)
}

func (c *Cluster) judgeAt(ctx context.Context, node string, upload depot.Upload) (j judgement, err error) {
	file, err := os.Open(upload.Path)
	if err != nil {
		return j, err
	}
	defer file.Close()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+node+judgePath, file)
	if err != nil {
		return j, err
	}
	response, err := c.client.Do(request)
	if err != nil {
		return j, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxMessage))
	if err != nil {
		return j, err
	}
	if response.StatusCode != http.StatusOK {
		return j, errors.New(string(bytes.TrimSpace(answer)))
	}
	err = json.Unmarshal(answer, &j)
	return j, err
}

func (c *Cluster) judgeHere(w http.ResponseWriter, r *http.Request) {
	if c.config.Self.Witness {
		http.Error(w, "that node has become a witness", http.StatusInternalServerError)
		return
	}
	summary, err := c.config.Depot.JudgeStream(r.Context(), http.MaxBytesReader(w, r.Body, dataset.MaxSize))
	refusal, refused := errors.AsType[*depot.Refusal](err)
	if err != nil && !refused {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	_ = json.NewEncoder(w).Encode(judgement{summary, refusal}) // the caller notices an answer that is cut off
}
