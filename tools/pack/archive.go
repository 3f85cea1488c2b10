package pack

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"
)

var epoch = time.Unix(1e9, 0)

// timeOf stands in for a file's time. One time for all would hide an upgrade from rsync and from Python 2's .pyc check.
func timeOf(data []byte) time.Time {
	return epoch.Add(time.Duration(crc32.ChecksumIEEE(data)>>4) * time.Second)
}

// Archive returns dir as a gzipped tar, with its contents under prefix. Hard links stay links.
func Archive(dir, prefix string) ([]byte, error) {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	type stored struct {
		header *tar.Header
		info   fs.FileInfo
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
		header := &tar.Header{Name: path.Join(prefix, name), Mode: int64(info.Mode().Perm()), ModTime: epoch}
		var data []byte
		switch twin := slices.IndexFunc(files, func(s stored) bool { return os.SameFile(s.info, info) }); {
		case entry.IsDir():
			header.Typeflag, header.Name, header.Mode = tar.TypeDir, header.Name+"/", 0o755
		case twin >= 0:
			header.Typeflag, header.Linkname, header.ModTime = tar.TypeLink, files[twin].header.Name, files[twin].header.ModTime
		default:
			if data, err = os.ReadFile(filepath.Join(dir, name)); err != nil {
				return err
			}
			header.Typeflag, header.Size, header.ModTime = tar.TypeReg, int64(len(data)), timeOf(data)
			files = append(files, stored{header, info})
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
