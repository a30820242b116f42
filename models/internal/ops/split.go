package ops

import "github.com/starling-learn/starling/internal/system/parallel"

// An op splits its work into pieces, which idle cores may take. The bits must not depend on how many cores there are.
// So either each sum lies within one piece, and any division will do, or the division follows from the shapes alone.

const (
	// minSharedCost, in multiply-adds, is the least work that is worth handing a part of to another core.
	minSharedCost = 1 << 19
	// floatCost is about what passing over one float of an activation costs, in multiply-adds.
	floatCost = 16
	// piecesPerCore lets the others make up for a core that starts late. Small jobs have fewer, as claiming one takes time.
	piecesPerCore = 4
)

// span is the whole numbers from first up to end.
type span struct{ first, end int }

func (s span) len() int { return s.end - s.first }

// each yields the numbers in order.
func (s span) each(yield func(int) bool) {
	for i := s.first; i < s.end && yield(i); i++ {
	}
}

// part returns part i of count, which differ in length by at most one.
func (s span) part(i, count int) span {
	return span{s.first + s.len()*i/count, s.first + s.len()*(i+1)/count}
}

// chunk returns part i, where all but the last have the given length.
func (s span) chunk(i, length int) span {
	first := s.first + i*length
	return span{first, min(first+length, s.end)}
}

func upTo(n int) span { return span{0, n} }

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// operands are the arguments of a compute.
type operands struct {
	rows int
	out  []float32
	in   [][]float32
}

// row returns one sample of an activation.
func (o operands) row(x []float32, r int) []float32 {
	width := len(x) / o.rows
	return x[r*width:][:width]
}

// piece is one of the count pieces of a job.
type piece struct {
	operands
	index, count int
	space        *parallel.Space
}

// share returns this piece's even part of a span.
func (p piece) share(all span) span { return all.part(p.index, p.count) }

// whole returns this piece's share of n things, in whole units but for the last.
func (p piece) whole(n, unit int) span {
	units := p.share(upTo(ceilDiv(n, unit)))
	return span{units.first * unit, min(units.end*unit, n)}
}

// samples returns this piece's share of the rows.
func (p piece) samples() span { return p.share(upTo(p.rows)) }

// of returns the part of an activation that belongs to this piece's samples.
func (p piece) of(x []float32) []float32 {
	width := len(x) / p.rows
	own := p.samples()
	return x[own.first*width : own.end*width]
}

// job does a piece. It is made when the program is built, as a closure made in a pass would be allocated each time.
type job func(piece)

// splitter runs a program's jobs.
type splitter struct {
	team        *parallel.Team
	task        parallel.Task
	spaceFloats int // the most that a piece needs

	job     job
	current piece
}

func newSplitter() *splitter {
	s := &splitter{team: parallel.NewTeam()}
	s.task = func(index int, space *parallel.Space) {
		own := s.current
		own.index = index
		own.space = space
		s.job(own)
	}
	return s
}

// run does count pieces of a job, which together cost about so many multiply-adds.
func (s *splitter) run(do job, o operands, count, cost int) {
	s.job = do
	s.current = piece{operands: o, count: count}
	if cost < minSharedCost {
		s.team.RunAlone(count, s.task)
		return
	}
	s.team.Run(count, s.task)
}

// cores returns how many cores work of this cost could have now.
func (s *splitter) cores(cost int) int {
	if cost < minSharedCost {
		return 1
	}
	return s.team.Size()
}

// pieces returns how many pieces to make of things that can be divided in any way.
func (s *splitter) pieces(things, cost int) int {
	cores := s.cores(cost)
	if cores == 1 {
		return 1
	}
	each := min(piecesPerCore, ceilDiv(cost, 2*minSharedCost*cores))
	return min(things, cores*each)
}

// blocks is pieces for things that are best taken most at a time. Where there are few, each core gets as many blocks.
func (s *splitter) blocks(things, most, cost int) int {
	cores := s.cores(cost)
	return min(things, ceilDiv(ceilDiv(things, most), cores)*cores)
}

// runInUnits does a job whose pieces are whole units of n things, with one piece for each core.
func (s *splitter) runInUnits(do job, o operands, n, unit, cost int) {
	s.run(do, o, min(ceilDiv(n, unit), s.cores(cost)), cost)
}

// runSinking is runInUnits for a job that calls the Sink. Only an optimizer's may be called by
// several cores. Any other gets its parts in order, as one that draws noise for them must.
func (p *Program) runSinking(do job, o operands, n, unit, cost int) {
	if !p.sharedSink {
		p.split.run(do, o, 1, cost)
		return
	}
	p.split.runInUnits(do, o, n, unit, cost)
}

// runBySamples does a job that passes over the largest of its operands, and whose pieces are their samples.
func (s *splitter) runBySamples(do job, o operands) {
	cost := floatCost * max(len(o.out), len(o.in[0]))
	s.run(do, o, s.pieces(o.rows, cost), cost)
}

// bySamples makes a compute of such a job.
func (g *Graph) bySamples(do job) compute {
	s := g.program.split
	return func(rows int, out []float32, in [][]float32) { s.runBySamples(do, operands{rows, out, in}) }
}

// cacheLine is in floats.
const cacheLine = 16

func wholeLines(floats int) int { return ceilDiv(floats, cacheLine) * cacheLine }

// reserve makes room for a piece to take slices of these sizes from its scratch.
func (s *splitter) reserve(sizes ...int) {
	total := 0
	for _, size := range sizes {
		total += wholeLines(size)
	}
	s.spaceFloats = max(s.spaceFloats, total)
}

// scratch is what a piece has left of its core's own memory.
type scratch []float32

func (s *splitter) scratch(p piece) scratch { return p.space.Floats(s.spaceFloats) }

func (s *scratch) take(n int) []float32 {
	taken := (*s)[:n:n]
	*s = (*s)[wholeLines(n):]
	return taken
}
