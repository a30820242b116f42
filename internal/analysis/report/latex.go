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

// latexColumn returns the type of a column, and its cells.
func latexColumn(cells []string) (spec string, texts []string) {
	isText := slices.ContainsFunc(cells, func(cell string) bool { return cell != absent && !numeric.MatchString(cell) })
	if !isText {
		return "r", latexNumbers(cells)
	}
	spec = "l"
	start := ""
	if slices.ContainsFunc(cells, func(cell string) bool { return utf8.RuneCountInString(cell) > latexWide }) {
		spec = "p{16em}"
		start = `\rightskip=0pt plus 1fil\relax\hangindent=1em ` // \raggedright would change what ends a row
	}
	for _, cell := range cells {
		if cell == absent {
			texts = append(texts, "--")
		} else {
			texts = append(texts, start+latexText(cell))
		}
	}
	return spec, texts
}

// latexNumbers gives what follows each number the same room, so that the last digits, and the signs ±, are in line.
func latexNumbers(cells []string) (texts []string) {
	var tails []string
	for _, cell := range cells {
		parts := numeric.FindStringSubmatch(cell)
		if parts == nil {
			texts = append(texts, "--")
			tails = append(tails, "")
			continue
		}
		texts = append(texts, strings.NewReplacer("-", "$-$", "+", "$+$", "<", "$<$").Replace(parts[1]))
		tails = append(tails, parts[2])
	}
	thin := func(tail string) string { return strings.ReplaceAll(latexText(tail), " ", `\,`) }
	longest := slices.MaxFunc(tails, func(a, b string) int { return len(a) - len(b) })
	for i, tail := range tails {
		switch {
		case len(tail) == len(longest):
			texts[i] += thin(tail)
		case tail == "":
			texts[i] += `\hphantom{` + thin(longest) + `}`
		default:
			texts[i] += `\rlap{` + thin(tail) + `}\hphantom{` + thin(longest) + `}`
		}
	}
	return texts
}

// latexFrame sets a tabular, no wider than the line, over a note of its own width. Box 8 is free for such local use.
const latexFrame = `\begingroup\sbox8{%%
\begin{tabular}{@{}%s@{}}
\toprule
%s \\
\midrule
%s\bottomrule
\end{tabular}}%%
\ifdim\wd8>\linewidth\sbox8{\resizebox{\linewidth}{!}{\usebox8}}\fi
\par\smallskip\noindent\begin{minipage}{\wd8}\usebox8\par\smallskip\footnotesize
%s
\end{minipage}\par\endgroup
`

// writeLaTeX writes the table with its caption as a note below it, for the user to put into a float of their own.
func (t *table) writeLaTeX(w io.Writer) error {
	var specs string
	var heads []string
	rows := make([][]string, len(t.Rows))
	for i, head := range t.Head {
		if first, _, _ := strings.Cut(head, " "); slices.Contains(headingsToCapitalize, first) {
			head = capital(head)
		}
		heads = append(heads, latexText(head))
		var cells []string
		for _, row := range t.Rows {
			cells = append(cells, row[i])
		}
		spec, texts := latexColumn(cells)
		specs += spec
		for row, text := range texts {
			rows[row] = append(rows[row], text)
		}
	}
	var text strings.Builder
	text.WriteString("% This needs \\usepackage{booktabs,graphicx}.\n")
	for page := range slices.Chunk(rows, latexRows) {
		var body strings.Builder
		for _, row := range page {
			fmt.Fprintln(&body, strings.Join(row, " & "), `\\`)
		}
		fmt.Fprintf(&text, latexFrame, specs, strings.Join(heads, " & "), body.String(), latexText(t.Caption))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

// headingsToCapitalize are the first words of the headings that are words, and not keys or users' names.
var headingsToCapitalize = strings.Fields(`setting baseline from runs diverged edges spectral accuracy balanced test training
	validation shard mean consensus over difference bytes reached rounds round pairs times chosen seed status
	clock real simulated`)

// latexEscapes make text of all that LaTeX would read as markup, or pdfLaTeX set wrongly or not at all.
var latexEscapes = func() *strings.Replacer {
	pairs := []string{
		`\`, `\textbackslash{}`, "{", `\{`, "}", `\}`, "$", `\$`, "&", `\&`, "#", `\#`, "%", `\%`, "_", `\_`,
		"^", `\textasciicircum{}`, "~", `\textasciitilde{}`, "<", `\textless{}`, ">", `\textgreater{}`, "|", `\textbar{}`,
		`"`, `\texttt{\char34}`, "`", `\textasciigrave{}`,
		"[", "{[}", "*", "{*}", // which the command before a row would take for its own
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
