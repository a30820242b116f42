package ops

import (
	"slices"

	"gorgonia.org/gorgonia"

	"github.com/starling-learn/starling/internal/kernel"
)

// biasGradient adds the op that sums dy over samples and their pixels. It sums a block of rows at a time,
// because the kernel walks down each group of columns in turn, and then adds the blocks' sums in order.
func (g *Graph) biasGradient(bias Param, pixels int, dy *gorgonia.Node) *gorgonia.Node {
	split := g.program.split
	blockPixels := max(64, partFloats/bias.Size)
	sums := g.program.reserve(firstScratch, ceilDiv(g.program.maxRows*pixels, blockPixels)*bias.Size)
	blocks := func(rows int) int { return ceilDiv(rows*pixels, blockPixels) }
	sumBlocks := func(p piece) {
		dy := p.in[0]
		for i := range p.share(upTo(blocks(p.rows))).each {
			block := upTo(len(dy)).chunk(i, blockPixels*bias.Size)
			kernel.ColumnSum(sums.data[i*bias.Size:][:bias.Size], dy[block.first:block.end])
		}
	}
	return g.paramGradient(bias, func(rows int, db []float32, in [][]float32) {
		cost := floatCost * len(in[0])
		split.run(sumBlocks, operands{rows, db, in}, split.pieces(blocks(rows), cost), cost)
		clear(db)
		for sum := range slices.Chunk(sums.data[:blocks(rows)*bias.Size], bias.Size) {
			kernel.Add(db, db, sum)
		}
	}, dy)
}
