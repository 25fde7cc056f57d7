package sieve

import (
	"regexp/syntax"
	"unicode"
	"unicode/utf8"
)

const (
	// beyondASCII stands for every character that is.
	beyondASCII = utf8.RuneSelf
	// noCharacter is what comes before a text and after it, as package syntax has it.
	noCharacter = -1
	// endOfText is the class of noCharacter.
	endOfText = 0
)

// classes groups the characters that an expression does not tell apart, which keeps its states small.
type classes struct {
	of      [beyondASCII + 1]uint8
	members []rune // one of each
}

func classesOf(prog *syntax.Prog) (all classes) {
	all.split(syntax.IsWordChar)
	all.split(func(c rune) bool { return c == '\n' })
	type test struct {
		runes string
		flags uint32
	}
	seen := map[test]bool{}
	for i := range prog.Inst {
		inst := &prog.Inst[i]
		if t := (test{string(inst.Rune), inst.Arg}); len(inst.Rune) > 0 && !seen[t] {
			seen[t] = true
			all.split(func(c rune) bool { return c < beyondASCII && takes(inst, c) })
		}
	}
	all.split(func(c rune) bool { return c == beyondASCII })
	all.members = []rune{endOfText: noCharacter}
	for c, class := range all.of {
		if int(class) == len(all.members) {
			all.members = append(all.members, rune(c))
		}
	}
	return all
}

// split divides each class by a test, and numbers them from 1 in the order of their first members.
func (all *classes) split(test func(rune) bool) {
	var (
		renumbered [2][beyondASCII + 2]uint8
		count      uint8
	)
	for c, class := range all.of {
		number := &renumbered[0][class]
		if test(rune(c)) {
			number = &renumbered[1][class]
		}
		if *number == 0 {
			count++
			*number = count
		}
		all.of[c] = *number
	}
}

// takes reports whether an instruction that reads a character accepts c, or any that c stands for.
func takes(inst *syntax.Inst, c rune) bool {
	if c < beyondASCII {
		return inst.MatchRune(c)
	}
	if len(inst.Rune) != 1 {
		return len(inst.Rune) > 0 && inst.Rune[len(inst.Rune)-1] >= beyondASCII // ranges are in order
	}
	// A literal may ignore case, and k and s have a third form.
	literal := inst.Rune[0]
	for other := unicode.SimpleFold(literal); other != literal; other = unicode.SimpleFold(other) {
		if other >= beyondASCII && inst.MatchRune(other) {
			return true
		}
	}
	return literal >= beyondASCII
}
