package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// releasedWords holds what users find inside results. Each line is a label, a colon, and words.
// Unlike releasedNames, it is added to by hand at each release.
const releasedWords = "testdata/released_words.txt"

// A line of keys must still be the JSON keys of one struct, and any other line the string literals of one package.
// That lets code move between packages, and needs no cluster. The end-to-end tests read the values themselves.
func TestEveryReleasedWordOfAResultIsStillThere(t *testing.T) {
	var structs [][]string
	literals := map[string][]string{}
	for path, file := range parseSources(t, "../internal", "../modules") {
		ast.Inspect(file, func(node ast.Node) bool {
			if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
				text, _ := strconv.Unquote(literal.Value)
				literals[filepath.Dir(path)] = append(literals[filepath.Dir(path)], text)
			}
			if s, ok := node.(*ast.StructType); ok {
				structs = append(structs, jsonKeys(s))
			}
			return true
		})
	}
	var packages [][]string
	for _, words := range literals {
		packages = append(packages, words)
	}

	text, err := os.ReadFile(releasedWords)
	require.NoError(t, err)
	for line := range strings.Lines(string(text)) {
		label, list, found := strings.Cut(strings.TrimSpace(line), ": ")
		require.True(t, found, line)
		holders, words := packages, strings.Split(list, ", ")
		if strings.HasPrefix(label, "keys ") {
			holders = structs
		}
		closest := slices.MinFunc(holders, func(a, b []string) int { return len(without(words, a)) - len(without(words, b)) })
		assert.Empty(t, without(words, closest), "users' playbooks rely on the %s", label)
	}
}

func jsonKeys(s *ast.StructType) (keys []string) {
	for _, field := range s.Fields.List {
		if field.Tag != nil {
			key, _, _ := strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ",")
			keys = append(keys, key)
		}
	}
	return keys
}

// parseSources returns the product's Go files by path, without its tests.
func parseSources(t *testing.T, dirs ...string) map[string]*ast.File {
	files := map[string]*ast.File{}
	for _, dir := range dirs {
		require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			if err == nil && strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
				files[path], err = parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			}
			return err
		}))
	}
	return files
}
