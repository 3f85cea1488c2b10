package pack

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"sigs.k8s.io/yaml"
)

// fileEntry is an item of FILES.json. These files are written here because `ansible-galaxy collection build`
// stamps its archive with the time.
type fileEntry struct {
	Name       string  `json:"name"`
	Type       string  `json:"ftype"`
	DigestType *string `json:"chksum_type"`
	Digest     *string `json:"chksum_sha256"`
	Format     int     `json:"format"`
}

func entryFor(name string, data []byte) fileEntry {
	return fileEntry{Name: name, Type: "file", DigestType: new("sha256"), Digest: new(fmt.Sprintf("%x", sha256.Sum256(data))), Format: 1}
}

func readGalaxy(root string) (map[string]any, error) {
	data, err := os.ReadFile(filepath.Join(root, "galaxy.yml"))
	if err != nil {
		return nil, err
	}
	info := map[string]any{"license_file": nil, "repository": nil, "documentation": nil, "homepage": nil, "issues": nil}
	err = yaml.Unmarshal(data, &info)
	delete(info, "build_ignore")
	return info, err
}

// Version returns the one in galaxy.yml.
func Version(root string) (string, error) {
	info, err := readGalaxy(root)
	return fmt.Sprint(info["version"]), err
}

func writeManifest(root, dir string) error {
	info, err := readGalaxy(root)
	if err != nil {
		return err
	}
	var entries []fileEntry
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			entries = append(entries, fileEntry{Name: name, Type: "dir", Format: 1})
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		entries = append(entries, entryFor(name, data))
		return err
	})
	if err != nil {
		return err
	}
	files, err := writeJSON(filepath.Join(dir, "FILES.json"), map[string]any{"files": entries, "format": 1})
	if err != nil {
		return err
	}
	_, err = writeJSON(filepath.Join(dir, "MANIFEST.json"),
		map[string]any{"collection_info": info, "file_manifest_file": entryFor("FILES.json", files), "format": 1})
	return err
}

func writeJSON(path string, value any) ([]byte, error) {
	data, err := json.MarshalIndent(value, "", " ")
	if err != nil {
		return nil, err
	}
	return data, writeFile(path, data, 0o644)
}
