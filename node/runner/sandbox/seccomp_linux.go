package sandbox

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Offsets in the kernel's seccomp_data. An argument's low half comes first on both architectures.
const (
	numberAt       = 0
	architectureAt = 4
	argumentsAt    = 16
)

const refusal = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)

type program = []unix.SockFilter

// filter allows what the Go runtime and the engine need, and refuses the rest with EPERM.
func filter(pid uint32) program {
	architecture := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if architecture == 0 {
		return nil
	}
	p := program{load(architectureAt), unless(architecture, 1), skip(1), answer(unix.SECCOMP_RET_KILL_PROCESS), load(numberAt)}
	for _, call := range []uint32{
		unix.SYS_READ, unix.SYS_WRITE, unix.SYS_RECVMSG, unix.SYS_CLOSE, unix.SYS_EPOLL_CTL, unix.SYS_EPOLL_PWAIT,
		unix.SYS_FUTEX, unix.SYS_NANOSLEEP, unix.SYS_SCHED_YIELD, unix.SYS_CLOCK_GETTIME, unix.SYS_GETTIMEOFDAY,
		unix.SYS_MUNMAP, unix.SYS_MADVISE, unix.SYS_GETPID, unix.SYS_GETTID, unix.SYS_EXIT, unix.SYS_EXIT_GROUP,
		unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_RT_SIGRETURN, unix.SYS_SIGALTSTACK, unix.SYS_RESTART_SYSCALL,
		unix.SYS_RSEQ, unix.SYS_SET_ROBUST_LIST, // the C library's threads, in a build that has one
	} {
		p = append(p, unless(call, 1), answer(unix.SECCOMP_RET_ALLOW))
	}
	const all = ^uint32(0)
	return slices.Concat(p,
		allowIf(unix.SYS_CLONE, argument{0, unix.CLONE_THREAD, unix.CLONE_THREAD}),
		allowIf(unix.SYS_TGKILL, argument{0, all, pid}),
		allowIf(unix.SYS_FCNTL, argument{1, all, unix.F_GETFL}),
		allowIf(unix.SYS_MPROTECT, argument{2, unix.PROT_EXEC, 0}),
		// Shared memory and stacks would not count against the limit on data.
		allowIf(unix.SYS_MMAP, argument{2, unix.PROT_EXEC, 0}, argument{3, unix.MAP_SHARED | unix.MAP_GROWSDOWN, 0}),
		// Its flags are out of a filter's sight. A caller that is told that there is none uses clone.
		program{unless(unix.SYS_CLONE3, 1), answer(unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)), answer(refusal)},
	)
}

// argument is a condition: these bits of that argument have this value.
type argument struct{ index, mask, value uint32 }

func allowIf(call uint32, conditions ...argument) program {
	var body program
	for _, c := range conditions {
		mask := unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: c.mask}
		body = append(body, load(argumentsAt+8*c.index), mask, unless(c.value, 1), skip(1), answer(refusal))
	}
	body = append(body, answer(unix.SECCOMP_RET_ALLOW))
	return append(program{unless(call, uint8(len(body)))}, body...)
}

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

// unless skips so many instructions, unless what was loaded is value.
func unless(value uint32, skipped uint8) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jf: skipped}
}

func skip(instructions uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JA, K: instructions}
}

func answer(verdict uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: verdict}
}

// install sets no_new_privs and the filter on this thread, and the kernel copies both to the others.
func install(p program) error {
	if len(p) == 0 {
		return fmt.Errorf("there is none for %s", runtime.GOARCH)
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	whole := unix.SockFprog{Len: uint16(len(p)), Filter: &p[0]}
	thread, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&whole)))
	if errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	if thread != 0 {
		return fmt.Errorf("thread %d cannot take it", thread)
	}
	return nil
}
