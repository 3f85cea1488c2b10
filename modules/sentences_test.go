package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// eachCall visits every call of a method or of another package's function in the product's source.
func eachCall(t *testing.T, visit func(where, receiver, name string, call *ast.CallExpr)) {
	files := token.NewFileSet()
	for _, root := range []string{".", "../internal"} {
		require.NoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
			ast.Inspect(file, func(node ast.Node) bool {
				if call, ok := node.(*ast.CallExpr); ok {
					if selector, ok := call.Fun.(*ast.SelectorExpr); ok {
						receiver, _ := selector.X.(*ast.Ident)
						visit(files.Position(call.Pos()).String(), receiver.String(), selector.Sel.Name, call)
					}
				}
				return true
			})
			return err
		}))
	}
}

// go vet does this for fmt's templates.
func TestEveryTemplateHasAValueForEachPlaceholder(t *testing.T) {
	placeholder, checked := regexp.MustCompile(`\{[a-z_0-9]+(:q|:cmd)?\}`), 0
	eachCall(t, func(where, receiver, name string, call *ast.CallExpr) {
		at, takesOne := map[string]int{"Found": 1, "Adding": 0, "Say": 0, "Do": 0}[name]
		if !takesOne || name == "Do" && receiver != "finding" || len(call.Args) <= at || call.Ellipsis.IsValid() {
			return
		}
		template, constant := "", true
		ast.Inspect(call.Args[at], func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.BasicLit:
				template += node.Value
			case *ast.Ident:
				constant = false
			}
			return true
		})
		if constant {
			checked++
			assert.Len(t, call.Args[at+1:], len(placeholder.FindAllString(template, -1)), "%s: %s", where, template)
		}
	})
	assert.Greater(t, checked, 300)
}

func TestNoCodeSearchesAFindingsSentences(t *testing.T) {
	searches := 0
	eachCall(t, func(where, receiver, name string, call *ast.CallExpr) {
		if receiver != "strings" || !regexp.MustCompile(`^(Contains|Has|Index|Cut|EqualFold)`).MatchString(name) {
			return
		}
		searches++
		if field, ok := call.Args[0].(*ast.SelectorExpr); ok {
			assert.False(t, slices.Contains([]string{"Summary", "Fix", "Template"}, field.Sel.Name), "%s: go by ID and Args instead", where)
		}
	})
	assert.NotZero(t, searches)
}
