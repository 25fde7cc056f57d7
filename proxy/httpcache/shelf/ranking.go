package shelf

// holder is one tenant's part of a tier.
type holder[T any] struct {
	holds  T
	weight int64
	rank   int
}

// ranking is a heap, with whoever holds most at the top.
type ranking[T any] []*holder[T]

func (r ranking[T]) Len() int           { return len(r) }
func (r ranking[T]) Less(i, j int) bool { return r[i].weight > r[j].weight }

func (r ranking[T]) Swap(i, j int) {
	r[i], r[j] = r[j], r[i]
	r[i].rank, r[j].rank = i, j
}

func (r *ranking[T]) Push(value any) {
	h := value.(*holder[T])
	h.rank = len(*r)
	*r = append(*r, h)
}

func (r *ranking[T]) Pop() any {
	last := len(*r) - 1
	h := (*r)[last]
	(*r)[last], *r = nil, (*r)[:last]
	return h
}
