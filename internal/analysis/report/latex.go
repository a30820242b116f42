package report

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// latexRows fit on a page. A longer table is several, between which LaTeX can break the page.
	latexRows = 40
	// latexWide is the number of letters from which a column of text is wrapped.
	latexWide = 32
)

// numeric matches a cell that holds a number, with the part that is aligned to the right and what follows that.
var numeric = regexp.MustCompile(`^([-+<]?\d[\d./]*(?:e[-+]?\d+)?)((?: ± \S+)?(?: [kMGT]?B)?\*?)$`)

// latexColumn is a column of a table, in LaTeX.
type latexColumn struct {
	spec, head string
	cells      []string
}

// newLatexColumn sets numbers as two columns with no gap, so that their last digits, and the signs ±, are in line.
func newLatexColumn(head string, cells []string) latexColumn {
	column := latexColumn{spec: "l", head: latexText(head)}
	isText := slices.ContainsFunc(cells, func(cell string) bool { return cell != absent && !numeric.MatchString(cell) })
	hasTail := slices.ContainsFunc(cells, func(cell string) bool {
		parts := numeric.FindStringSubmatch(cell)
		return parts != nil && parts[2] != ""
	})
	isWide := slices.ContainsFunc(cells, func(cell string) bool { return utf8.RuneCountInString(cell) > latexWide })
	switch {
	case isText && isWide:
		column.spec = `p{0.3\linewidth}`
	case !isText && hasTail:
		column.spec = "r@{}l"
		column.head = `\multicolumn{2}{c}{` + column.head + `}`
	case !isText:
		column.spec = "r"
	}
	for _, cell := range cells {
		text := latexText(cell)
		tail := ""
		if parts := numeric.FindStringSubmatch(cell); !isText && parts != nil {
			text = strings.NewReplacer("-", "$-$", "+", "$+$", "<", "$<$").Replace(parts[1])
			tail = strings.ReplaceAll(latexText(parts[2]), " ", `\,`)
		} else if cell == absent {
			text = "--"
		}
		if !isText && hasTail {
			text += " & " + tail
		} else if isText && isWide {
			text = `\raggedright\hangindent=1em ` + text
		}
		column.cells = append(column.cells, text)
	}
	return column
}

// writeLaTeX writes a tabular with the caption as a note below it, for the user to put into a float of their own.
func (t *table) writeLaTeX(w io.Writer) error {
	var columns []latexColumn
	var specs, heads []string
	for i, head := range t.Head {
		var cells []string
		for _, row := range t.Rows {
			cells = append(cells, row[i])
		}
		if slices.Contains(headingsToCapitalize, strings.Fields(head + " .")[0]) {
			head = capital(head)
		}
		column := newLatexColumn(head, cells)
		columns = append(columns, column)
		specs = append(specs, column.spec)
		heads = append(heads, column.head)
	}
	var text strings.Builder
	text.WriteString("% This needs \\usepackage{booktabs}.\n")
	for first := 0; first < len(t.Rows); first += latexRows {
		fmt.Fprintf(&text, "\\begin{tabular}{@{}%s@{}}\n\\toprule\n", strings.Join(specs, ""))
		fmt.Fprintf(&text, "%s \\\\\n\\midrule\n", strings.Join(heads, " & "))
		for row := first; row < min(first+latexRows, len(t.Rows)); row++ {
			var cells []string
			for _, column := range columns {
				cells = append(cells, column.cells[row])
			}
			end := `\\`
			if strings.HasPrefix(specs[len(specs)-1], "p") { // in which \raggedright has given \\ another meaning
				end = `\tabularnewline`
			}
			fmt.Fprintln(&text, strings.Join(cells, " & "), end)
		}
		text.WriteString("\\bottomrule\n\\end{tabular}\\par\\smallskip\n")
	}
	if t.Caption != "" {
		fmt.Fprintf(&text, "{\\footnotesize %s\\par}\n", latexText(t.Caption))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// headingsToCapitalize are the first words of the headings that are words, and not keys or users' names.
var headingsToCapitalize = strings.Fields(`setting baseline from runs diverged edges spectral accuracy balanced test training
	validation shard mean consensus over difference bytes reached rounds round pairs times chosen seed status`)

// latexEscapes make text of all that LaTeX would read as markup, or pdfLaTeX set wrongly or not at all.
var latexEscapes = func() *strings.Replacer {
	pairs := []string{
		`\`, `\textbackslash{}`, "{", `\{`, "}", `\}`, "$", `\$`, "&", `\&`, "#", `\#`, "%", `\%`, "_", `\_`,
		"^", `\textasciicircum{}`, "~", `\textasciitilde{}`, "<", `\textless{}`, ">", `\textgreater{}`, "|", `\textbar{}`,
		`"`, `\texttt{\char34}`, "`", `\textasciigrave{}`,
		"[", "{[}", "*", "{*}", // which the command that ends the row before would take for its own
		"--", "-{}-{}", "''", "'{}'{}", ",,", ",{},{}", // ligatures
		"±", `$\pm$`, "²", `$^2$`, "−", `$-$`, "≤", `$\leq$`, "≥", `$\geq$`, "≈", `$\approx$`, "∞", `$\infty$`,
		"ο", "o",
	}
	const letters = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
	names := strings.Fields(`alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau
		upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega`)
	for i, letter := range []rune(letters) {
		pairs = append(pairs, string(letter), `$\`+names[i]+`$`)
	}
	return strings.NewReplacer(pairs...)
}()

func latexText(text string) string { return latexEscapes.Replace(oneLine(text)) }
