//go:build linux && system

package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/starling-learn/starling/internal/runlog"
)

// job is the part of deploy/job.yaml that decides what a pod runs, and what follows from its exit status.
type job struct {
	Completions int
	Policy      struct {
		Rules []struct {
			Action      string
			OnExitCodes struct{ Values []int } `yaml:"onExitCodes"`
		}
	} `yaml:"podFailurePolicy"`
	Template struct {
		Spec struct {
			Containers []struct{ Command, Args []string }
		}
	}
}

func readJob(t *testing.T) job {
	decoder := yaml.NewDecoder(strings.NewReader(repositoryFile(t, "deploy/job.yaml")))
	for {
		var object struct {
			Kind string
			Spec job
		}
		if err := decoder.Decode(&object); err != nil {
			t.Fatal(err)
		}
		if object.Kind == "Job" {
			return object.Spec
		}
	}
}

// outcome waits for a pod to end, and returns what the Job does about it.
func (j job) outcome(pod *process) string {
	<-pod.exited
	status := pod.ProcessState.ExitCode()
	if status == 0 {
		return "Succeed"
	}
	for _, rule := range j.Policy.Rules {
		if slices.Contains(rule.OnExitCodes.Values, status) {
			return rule.Action
		}
	}
	return "Count"
}

func TestSystemTheJobsPolicyFitsThePodsStatuses(t *testing.T) {
	j := readJob(t)
	s := siteAt(t, launched+"nodes = 4\n", nil)
	namespace := isolated(t)
	container := j.Template.Spec.Containers[0]
	line := strings.Join(slices.Concat(container.Command[1:], container.Args), " ")
	line = strings.NewReplacer("/config/", "", "/runs/my-run", "out", "/secret/cluster.secret", "secret").Replace(line)
	line = regexp.MustCompile(`starling-(\d)\.starling:7000`).ReplaceAllString(line, "127.0.0.1:7${1}00")
	start := func(index int, more ...string) *process {
		wrapper := slices.Concat(namespace, []string{"env", fmt.Sprint("JOB_COMPLETION_INDEX=", index)})
		return launch(t, s.dir, wrapper, append(strings.Fields(line), more...)...)
	}
	startAll := func(more ...string) (pods []*process) {
		for index := range j.Completions {
			pods = append(pods, start(index, more...))
		}
		return pods
	}
	expect := func(want string, pods ...*process) {
		t.Helper()
		for _, pod := range pods {
			if got := j.outcome(pod); got != want {
				t.Fatalf("the Job would %s, not %s:\n%s", got, want, pod.stderr)
			}
		}
	}

	expect("FailJob", start(0, set("train.lr=-1")...))

	// With these rounds of a second or so, the eviction comes long before the end.
	pods := startAll(set("rounds=200", "network.latency=1s", "log.checkpoint_every=1")...)
	s.awaitRound(pods[2], 2, 1)
	pods[2].signal(syscall.SIGTERM)
	expect("Ignore", pods...)

	quickly := set("rounds=200", "network.latency=0s", "log.checkpoint_every=0")
	expect("Succeed", startAll(quickly...)...)
	expect("Succeed", start(3, quickly...)) // a pod that returns after the rest have finished
	if summary := s.summary(); summary.Status != runlog.Complete || summary.Rounds != 200 {
		t.Errorf("summary %+v", summary)
	}
}
