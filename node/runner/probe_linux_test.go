package runner

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"lintel/node/runner/sandbox"
)

// inherited is the descriptor that the test lets a runner inherit.
const inherited = 40

// probeOnSignal tries each thing that a runner must not do, at SIGUSR2, and prints what came of it.
// Its targets are the test's own: a file, a loopback port and a process.
func probeOnSignal(args []string) {
	file := args[0]
	port, _ := strconv.Atoi(args[1])
	other, _ := strconv.Atoi(args[2])
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR2)
	second := func(_ int, err error) error { return err }
	mapping := func(size, protection, flags int) error {
		_, err := unix.Mmap(-1, 0, size, protection, flags|unix.MAP_ANONYMOUS)
		return err
	}
	go func() {
		<-signals
		fmt.Println("read a file:", second(unix.Open(file, unix.O_RDONLY, 0)))
		fmt.Println("create a file:", second(unix.Open(file+".new", unix.O_CREAT|unix.O_WRONLY, 0o600)))
		fmt.Println("remove a file:", unix.Unlink(file))
		fmt.Println("use an inherited descriptor:", second(unix.Read(inherited, make([]byte, 1))))
		socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		if err == nil {
			err = unix.Connect(socket, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port})
		}
		fmt.Println("connect:", err)
		fmt.Println("open a unix socket:", second(unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)))
		fmt.Println("start a process:", second(syscall.ForkExec(os.Args[0], []string{"", "-test.list=^$"}, nil)))
		fmt.Println("become a program:", unix.Exec(file+".missing", nil, nil))
		fmt.Println("signal a process:", unix.Kill(other, 0))
		fmt.Println("signal a thread:", unix.Tgkill(other, other, 0))
		fmt.Println("have signals sent:", second(unix.FcntlInt(control, unix.F_SETOWN, other)))
		fmt.Println("trace:", unix.PtraceCont(other, 0))
		fmt.Println("change a limit:", unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}))
		fmt.Println("map code:", mapping(1, unix.PROT_EXEC, unix.MAP_PRIVATE))
		fmt.Println("map shared memory:", mapping(1, unix.PROT_WRITE, unix.MAP_SHARED))
		fmt.Println("grow:", mapping(2*sandbox.MaxGrowth, unix.PROT_WRITE, unix.MAP_PRIVATE))
		fmt.Println("environment:", os.Environ())
	}()
}

// Outside the sandbox each probe succeeds, or fails for another reason than the one that is expected here.
func TestWhatARunnerCannotDo(t *testing.T) {
	r := newRig(t, 1, IdleLife)
	path := filepath.Join(t.TempDir(), "file")
	file := must(os.Create(path))
	defer file.Close()
	listener := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	defer listener.Close()
	report, stdout, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer report.Close()
	r.startWith(func(cmd *exec.Cmd) {
		cmd.Args = append(cmd.Args, path, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), strconv.Itoa(os.Getpid()))
		cmd.Stdout, cmd.ExtraFiles = stdout, append(make([]*os.File, inherited-3), file)
	})
	pid := r.serve("a")
	_ = stdout.Close()
	r.signal(pid, syscall.SIGUSR2)

	otherwise := map[string]string{"use an inherited descriptor": unix.EBADF.Error(), "grow": unix.ENOMEM.Error(), "environment": "[]"}
	for lines, probe := bufio.NewScanner(report), ""; probe != "environment"; {
		if !lines.Scan() {
			t.Fatalf("the runner ended after %q", probe)
		}
		var got string
		probe, got, _ = strings.Cut(lines.Text(), ": ")
		want, ok := otherwise[probe]
		if !ok {
			want = unix.EPERM.Error()
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", probe, got, want)
		}
	}
	if r.serve("a") != pid {
		t.Error("the probes did not come from the runner that serves")
	}
	threads := must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid)))
	for _, thread := range threads {
		if status := string(must(os.ReadFile(thread))); !strings.Contains(status, "Seccomp:\t2") || !strings.Contains(status, "NoNewPrivs:\t1") {
			t.Errorf("%s is not confined:\n%s", thread, status)
		}
	}
	if len(threads) < 2 {
		t.Errorf("found %d threads", len(threads))
	}
}

func TestARunnerThatCannotHaveItsFilterServesNobody(t *testing.T) {
	t.Parallel()
	dir, program := t.TempDir(), must(os.Executable())
	failure := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so the thread and its filter end with the goroutine
		withoutSeccomp := []unix.SockFilter{
			{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
			{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_SECCOMP, Jf: 1},
			{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
			{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		}
		_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		_, _, _ = unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&unix.SockFprog{Len: 4, Filter: &withoutSeccomp[0]})))
		var p process
		err := p.start(exec.Command(program, "runner", dir, "0"))
		if err == nil {
			p.signal(syscall.SIGKILL)
			p.follow(func() {})
		}
		failure <- err
	}()
	if err := <-failure; err == nil || !strings.Contains(err.Error(), "apply the seccomp filter") {
		t.Errorf("got %v", err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
