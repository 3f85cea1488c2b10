package pack

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"
)

// Archive returns dir as a gzipped tar, with its contents under prefix. Hard links stay links.
func Archive(dir, prefix string) ([]byte, error) {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	type stored struct {
		name string
		info fs.FileInfo
	}
	var files []stored
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		header := &tar.Header{Name: path.Join(prefix, name), Mode: int64(info.Mode().Perm()), ModTime: time.Unix(1e9, 0)}
		var data []byte
		switch twin := slices.IndexFunc(files, func(s stored) bool { return os.SameFile(s.info, info) }); {
		case entry.IsDir():
			header.Typeflag, header.Name, header.Mode = tar.TypeDir, header.Name+"/", 0o755
		case twin >= 0:
			header.Typeflag, header.Linkname = tar.TypeLink, files[twin].name
		default:
			if data, err = os.ReadFile(filepath.Join(dir, name)); err != nil {
				return err
			}
			header.Typeflag, header.Size = tar.TypeReg, int64(len(data))
			files = append(files, stored{header.Name, info})
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err = archive.Write(data)
		return err
	})
	err = errors.Join(err, archive.Close(), zipped.Close())
	return out.Bytes(), err
}
