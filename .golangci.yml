version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - copyloopvar
    - cyclop
    - dupl
    - errchkjson
    - errorlint
    - exhaustive
    - fatcontext
    - gochecknoinits
    - gocritic
    - gosec
    - misspell
    - nilnil
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    cyclop: {max-complexity: 20}
    exhaustive: {default-signifies-exhaustive: true}
    gosec:
      excludes:
        - G118 # cannot follow a cancel function that is kept in a field
        - G204 # running the user's commands is the product's job
        - G304 # and so is reading the files that they name
    nolintlint: {require-explanation: true, require-specific: true}
  exclusions:
    rules:
      # Tests start programs and write files at paths of their own making, with made-up passwords.
      - {path: '_test\.go|internal/testenv/|^bench/', linters: [gosec, unparam]}
      # An example is shorter for not checking a deferred clean-up.
      - {path: 'example_test\.go', linters: [errcheck]}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports: {local-prefixes: [github.com/singletond/singletond]}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
