// Package engine runs JavaScript with QuickJS, in this process and with no sandbox.
//
// Each call has a virtual machine of its own, with the language's built-ins and console, and no
// modules, timers, files or network. An Engine belongs to one goroutine at a time.
//
// A script is interrupted at its deadline, but a long loop inside a built-in cannot be. Only a
// process that can be ended should run what others have written.
package engine

import (
	"errors"
	"fmt"
	"time"

	"modernc.org/quickjs"

	"lintel/proxy/action/script"
)

// CompileTime bounds the CPU time of compiling, which no call's deadline includes.
const CompileTime = time.Second

// SyntaxError says why a source does not compile.
type SyntaxError struct {
	Message string
	// Line counts from 1, and is 0 if the fault is not in one line.
	Line int
}

func (e *SyntaxError) Error() string { return (*script.Exception)(e).Error() }

// Check compiles source, and runs none of it. A fault of the source is a *SyntaxError.
func Check(source string) error {
	_, err := new(Engine).Compile(source)
	if thrown, ok := errors.AsType[*script.Exception](err); ok {
		return (*SyntaxError)(thrown)
	}
	return err
}

// Run compiles a script, calls its handler once, and closes the Engine. Its errors are those of script.Runners.
func (e *Engine) Run(s *script.Script, event []byte) (script.Result, error) {
	defer e.Close()
	code, err := e.Compile(s.Source)
	if err != nil {
		return script.Result{}, err
	}
	timeout, memory := s.Limits()
	return e.Call(code, event, timeout, memory)
}

// Code is a compiled script.
type Code []byte

// Engine makes one call after another. Its zero value is ready.
type Engine struct {
	// Stuck, if set, is called from another goroutine when a script is past its deadline and
	// does not heed the interruption.
	Stuck func(used time.Duration)

	prelude Code
	machine *machine
}

// Compile fails with a *script.Exception if the source is at fault.
func (e *Engine) Compile(source string) (Code, error) {
	if len(source) > script.MaxSource {
		return nil, &script.Exception{Message: fmt.Sprintf("the script is longer than %d bytes", script.MaxSource)}
	}
	vm, err := newVM()
	if err != nil {
		return nil, err
	}
	defer vm.Close()
	vm.SetMemoryLimit(script.MaxMemory)
	var code Code
	e.timed(vm, CompileTime, func() { code, err = vm.Compile(source, quickjs.EvalGlobal) })
	if err != nil {
		return nil, exceptionOf(err)
	}
	return code, nil
}

// Prepare clears up after the last call, and does what it can of the next one's work.
func (e *Engine) Prepare() (err error) {
	if e.machine != nil && !e.machine.used {
		return nil
	}
	e.Close()
	if e.prelude == nil {
		if e.prelude, err = e.Compile(prelude); err != nil {
			return err
		}
	}
	e.machine, err = newMachine(e.prelude)
	return err
}

// Call runs code and then its handler, from clean state, within timeout of CPU time and memory bytes.
func (e *Engine) Call(code Code, event []byte, timeout time.Duration, memory int) (script.Result, error) {
	if len(event) > script.MaxEvent {
		return script.Result{}, script.ErrTooLarge
	}
	err := e.Prepare()
	if err != nil {
		return script.Result{}, err
	}
	m := e.machine
	m.used = true
	m.vm.SetMemoryLimit(uintptr(memory))
	var returned string
	used, late := e.timed(m.vm, timeout, func() { returned, err = m.run(code, event) })
	result := script.Result{Logs: m.logs, CPU: used}
	switch {
	case late:
		return result, script.ErrTimeout
	case err != nil && outOfMemory(err):
		return result, script.ErrMemory
	case err != nil:
		return result, exceptionOf(err)
	case len(returned) > script.MaxEvent:
		return result, script.ErrTooLarge
	}
	result.Event = []byte(returned)
	return result, nil
}

// Close frees the engine's memory, which the collector does not know of. The Engine may be used again.
func (e *Engine) Close() {
	if e.machine != nil {
		e.machine.close()
		e.machine = nil
	}
}
