version: "2"
run:
  build-tags: [system, tools]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocognit, misspell, nolintlint, revive, unconvert, usestdlibvars]
  settings:
    gocognit:
      min-complexity: 32
    errcheck:
      exclude-functions:
        # Files that were only read, and writers that cannot fail or have nobody to tell.
        - (io.Closer).Close
        - (*os.File).Close
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: error-strings
        - name: indent-error-flow
        - name: receiver-naming
        - name: unreachable-code
        - name: unused-parameter
        - name: var-naming
    staticcheck:
      dot-import-whitelist:
        - github.com/mmcloughlin/avo/build
        - github.com/mmcloughlin/avo/operand
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        linters: [gocognit]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/starling-learn]
