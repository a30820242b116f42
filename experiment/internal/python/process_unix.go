//go:build unix

package python

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/starling-learn/starling/configs"
	"github.com/starling-learn/starling/internal/mode"
)

// boot is the program that the interpreter is given. It names what is missing, or else becomes the worker.
//
//go:embed boot.py
var boot string

// watch is the program of a shell beside each worker. Its input ends when this process dies, even by SIGKILL, and it
// then ends the worker's whole group. Nothing inside Python could be relied on for that: the user's code may be
// stuck with the interpreter's lock. The second before the last kill is for multiprocessing's resource tracker,
// which outlasts SIGTERM in order to remove the semaphores and shared memory of the others.
const watch = `trap '' INT TERM HUP USR1 USR2; read -r _; kill -KILL "$1"; kill -TERM 0; sleep 1; kill -KILL 0`

const (
	// exitPatience is how long a worker gets to flush the user's files and exit.
	exitPatience = 10 * time.Second
	// outputPatience is how long to go on reading a pipe that something outside the group may hold.
	outputPatience = time.Second
)

// process is a worker that we have started. It leads a process group, which also keeps a terminal's Ctrl-C from it.
type process struct {
	path     string
	python   *exec.Cmd
	exited   chan struct{}
	watcher  *exec.Cmd
	lifeline io.Closer // the watcher's input

	output  *os.File
	printed chan struct{} // closed once all output has been passed on
}

// spawn starts a worker. It gets the requests, the replies and the memory as its descriptors 3 to 5.
func spawn(c *configs.Config, q *questions) (*worker, error) {
	path, err := findInterpreter(c)
	if err != nil {
		return nil, err
	}
	theirRequests, requests, requestsErr := os.Pipe()
	replies, theirReplies, repliesErr := os.Pipe()
	output, theirOutput, outputErr := os.Pipe()
	shared, sharedErr := unnamedFile()
	defer closeAll(theirRequests, theirReplies, theirOutput)

	p := &process{path: path, exited: make(chan struct{}), output: output, printed: make(chan struct{})}
	// The program goes by the environment, to keep the line that ps shows short. The package also knows a worker by it.
	p.python = exec.Command(path, "-u", "-c", "import os; exec(os.environ['STARLING_WORKER'])")
	p.python.Env = append(environment(c), "STARLING_WORKER="+boot)
	p.python.Stdout = theirOutput
	p.python.Stderr = theirOutput
	p.python.ExtraFiles = []*os.File{theirRequests, theirReplies, shared}
	err = errors.Join(requestsErr, repliesErr, outputErr, sharedErr)
	if err == nil {
		err = p.start()
	}
	if err != nil {
		closeAll(requests, replies, output, shared)
		return nil, mode.Blame(c, "python.interpreter", "starting %s: %w", path, err)
	}
	w := newWorker(c, q, requests, replies, &memory{file: shared})
	w.process = p
	go p.passOutputOn()
	go func() {
		_ = p.python.Wait() // its ProcessState tells
		close(p.exited)
		// Its children may hold the pipes open, so their end cannot be waited for. A last reply is there by now.
		deadline := time.Now().Add(outputPatience)
		_ = requests.SetDeadline(deadline)
		_ = replies.SetDeadline(deadline)
	}()
	return w, nil
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

func findInterpreter(c *configs.Config) (string, error) {
	name := c.Python.Interpreter
	if name == "" {
		name = os.Getenv("STARLING_PYTHON") // the command that comes with the package sets it to the package's own
	}
	if name == "" {
		name = "python3"
	}
	path, err := exec.LookPath(name)
	if failure, ok := errors.AsType[*exec.Error](err); ok {
		return "", mode.Blame(c, "python.interpreter", "the Python interpreter %q was not found (%w); "+
			"set python.interpreter to one that has PyTorch", name, failure.Err)
	}
	return path, err
}

// environment fixes what would otherwise differ between workers, and so let their number change the bits.
func environment(c *configs.Config) []string {
	threads := strconv.Itoa(c.Python.Threads)
	// Of two values, the later counts. So the user's hash seed stands, and their numbers of threads do not.
	env := append([]string{"PYTHONHASHSEED=0"}, os.Environ()...)
	return append(env, "OMP_NUM_THREADS="+threads, "MKL_NUM_THREADS="+threads, "OPENBLAS_NUM_THREADS="+threads)
}

func (p *process) start() (err error) {
	p.python.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := p.python.Start(); err != nil {
		return err
	}
	pid := p.python.Process.Pid
	p.watcher = exec.Command("/bin/sh", "-c", watch, "starling-watch", strconv.Itoa(pid))
	p.watcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: pid}
	if p.lifeline, err = p.watcher.StdinPipe(); err == nil {
		err = p.watcher.Start()
	}
	if err != nil {
		p.kill()
		_ = p.python.Wait()
	}
	return err
}

// passOutputOn copies what the user's code prints to stderr, as stdout is for the command's result. If stderr
// has gone, as a terminal does, the rest is dropped: a print must not fail the run that is trying to save.
func (p *process) passOutputOn() {
	defer close(p.printed)
	_, _ = io.Copy(struct{ io.Writer }{os.Stderr}, p.output) // the wrapper keeps Copy to plain reads and writes
	_, _ = io.Copy(io.Discard, p.output)
}

func (p *process) kill() { _ = p.python.Process.Kill() }

// await returns once the worker has exited, by itself or not.
func (p *process) await() {
	timer := time.AfterFunc(exitPatience, p.kill)
	defer timer.Stop()
	<-p.exited
}

// death describes how a worker has ended that should not have.
func (p *process) death() error {
	p.await()
	state := p.python.ProcessState
	hint := ""
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() && status.Signal() == syscall.SIGKILL {
		hint = "; it may have run out of memory"
	}
	return fmt.Errorf("the Python worker died (process %d, %v)%s", state.Pid(), state, hint)
}

// end waits for the worker to exit, and leaves nothing of its group.
func (p *process) end() {
	p.await()
	if p.python.ProcessState.Success() { // it has tidied up, so there is no need for the watcher's second
		_ = syscall.Kill(-p.python.Process.Pid, syscall.SIGKILL) // the watcher keeps the group's id from being reused
	}
	_ = p.lifeline.Close()
	_ = p.watcher.Wait()
	select {
	case <-p.printed:
	case <-time.After(outputPatience):
	}
	_ = p.output.Close()
}

// attach connects to the script that has started this process. STARLING_PEER names the three descriptors.
func attach(c *configs.Config, q *questions) (*worker, error) {
	var requests, replies, shared int
	if _, err := fmt.Sscan(os.Getenv("STARLING_PEER"), &requests, &replies, &shared); err != nil {
		return nil, mode.Blame(c, "python.learner",
			`python.learner = "peer" stands for a script that uses starling.Peer; run that script, and not this config`)
	}
	// Only a descriptor that does not block can be closed under a reader.
	if err := errors.Join(syscall.SetNonblock(requests, true), syscall.SetNonblock(replies, true)); err != nil {
		return nil, fmt.Errorf("STARLING_PEER: %w", err)
	}
	open := func(fd int) *os.File { return os.NewFile(uintptr(fd), "the script") }
	return newWorker(c, q, open(requests), open(replies), &memory{file: open(shared)}), nil
}
