package screen

import "strings"

const columnGap = 2

// Table lines cells up in columns. Its zero value is an empty one, with no heading.
type Table struct {
	// Indent goes before each line.
	Indent Text
	rows   [][]Text
}

// Table returns one that has a heading.
func (s *Screen) Table(heading ...string) *Table {
	row := make([]Text, len(heading))
	for i, title := range heading {
		row[i] = s.Paint(Faint, title)
	}
	return &Table{rows: [][]Text{row}}
}

// Row adds one. A row's last cell does not widen its column, so it may be a sentence.
func (t *Table) Row(cells ...any) {
	row := make([]Text, len(cells))
	for i, cell := range cells {
		row[i] = Sprintf("%v", cell)
	}
	t.rows = append(t.rows, row)
}

// Lines returns the table, to be printed or drawn.
func (t *Table) Lines() []Text {
	widths := map[int]int{}
	for _, row := range t.rows {
		for i, cell := range row[:max(len(row)-1, 0)] {
			widths[i] = max(widths[i], cell.width())
		}
	}
	lines := make([]Text, len(t.rows))
	for n, row := range t.rows {
		line := string(t.Indent)
		for i, cell := range row {
			line += string(cell) + strings.Repeat(" ", max(widths[i]-cell.width(), 0)+columnGap)
		}
		lines[n] = Text(strings.TrimRight(line, " "))
	}
	return lines
}
