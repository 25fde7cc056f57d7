package engine

import (
	_ "embed" // for the prelude
	"fmt"

	"modernc.org/quickjs"

	"lintel/proxy/action/script"
)

// maxDepth bounds the stack, in about as many nested calls.
const maxDepth = 1000

//go:embed prelude.js
var prelude string

// machine is a virtual machine that serves one call.
type machine struct {
	vm    *quickjs.VM
	begin quickjs.Value
	logs  []string
	used  bool
}

func newVM() (*quickjs.VM, error) {
	vm, err := quickjs.NewVM()
	if err != nil {
		return nil, fmt.Errorf("start the JavaScript engine: %w", err)
	}
	vm.SetMaxStackSize(maxDepth)
	return vm, nil
}

func newMachine(prelude Code) (*machine, error) {
	vm, err := newVM()
	if err != nil {
		return nil, err
	}
	m := &machine{vm: vm}
	if err = vm.RegisterHostFunc("lintel_emit", m.emit); err == nil {
		m.begin, err = vm.EvalBytecodeValue(prelude)
	}
	if err != nil {
		_ = vm.Close()
		return nil, fmt.Errorf("prepare the JavaScript engine: %w", err)
	}
	return m, nil
}

// emit keeps a line of console.log, and answers whether it would keep another.
func (m *machine) emit(args []any) (any, error) {
	if line, ok := args[0].(string); ok && len(m.logs) < script.MaxLogs {
		m.logs = append(m.logs, clip(line))
	}
	return len(m.logs) < script.MaxLogs, nil
}

func (m *machine) run(code Code, event []byte) (string, error) {
	last, err := m.vm.EvalBytecodeValue(code)
	if err != nil {
		return "", err
	}
	last.Free()
	conclude, err := m.begin.CallValue(m.begin, string(event))
	if err != nil {
		return "", err
	}
	defer conclude.Free()
	if _, err := m.vm.ExecutePendingJobs(); err != nil {
		return "", err
	}
	returned, err := conclude.Call(conclude)
	text, _ := returned.(string) // the prelude returns nothing else
	return text, err
}

func (m *machine) close() {
	m.begin.Free()
	_ = m.vm.Close()
}
