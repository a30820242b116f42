//go:build unix

package main

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptrace"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/starling-learn/starling/datasets"
	"github.com/starling-learn/starling/models"
)

func TestServeAnswersALoneQueryAndDrains(t *testing.T) {
	s := newSite(t, tiny, 1)
	s.start(0).expect(0)
	path := filepath.Join(s.dir, "out/nodes/0/model.safetensors")
	model, err := models.Load(path)
	data, dataErr := datasets.Load(datasets.Options{})
	if err != nil || dataErr != nil {
		t.Fatal(err, dataErr)
	}
	sample := make([]float32, 784)
	data.Test.Fill(sample, 0)
	want, _ := model.Logits(sample)
	body, _ := json.Marshal(
		map[string]any{
			"inputs": []any{map[string]any{"name": "x", "shape": []int{1, 28, 28}, "datatype": "FP32", "data": sample}},
		},
	)

	for _, scheme := range []string{"berrut", "parity"} {
		p := starling(
			t,
			s.dir,
			append([]string{"serve", path, "--listen", "127.0.0.1:0"}, set("serve.scheme="+scheme, "serve.train_steps=5")...)...)
		p.awaitText("workers\n")
		url := regexp.MustCompile(`http://\S+/model`).FindString(p.stderr.String()) + "/infer"

		// The body is held back until the server has asked for it and has been told to stop.
		reader, writer := io.Pipe()
		trace := &httptrace.ClientTrace{Got100Continue: func() {
			go func() {
				_ = p.Process.Signal(syscall.SIGTERM)
				for !strings.Contains(p.stderr.String(), "stopping") {
					<-p.stderr.changed
				}
				_, _ = writer.Write(body)
				_ = writer.Close()
			}()
		}}
		request, _ := http.NewRequestWithContext(httptrace.WithClientTrace(t.Context(), trace), http.MethodPost, url, reader)
		request.Header.Set("Expect", "100-continue")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		var reply struct {
			Outputs []struct{ Data json.RawMessage }
		}
		var got []float32
		if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || len(reply.Outputs) != 4 ||
			json.Unmarshal(reply.Outputs[0].Data, &got) != nil ||
			!slices.Equal(got, want) ||
			string(reply.Outputs[1].Data) != "[false]" {
			t.Errorf("%s: %s, logits %v, want %v; error %v", scheme, response.Status, got, want, err)
		}
		_ = response.Body.Close()
		p.expect(0)
	}
}
