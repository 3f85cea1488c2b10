package pack

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"

	"github.com/ulikunitz/xz"
)

// compressBinaries makes room in the collection: xz packs a binary tighter than the tarball's gzip does.
// The amd64 one stays as it is, so that most controllers never unpack anything. The index still describes the whole files.
func compressBinaries(dir string, binaries Binaries) error {
	for arch := range binaries {
		if arch == "amd64" {
			continue
		}
		path := filepath.Join(dir, binaryPrefix+arch)
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		var packed bytes.Buffer
		writer, err := xz.WriterConfig{DictCap: 16 << 20}.NewWriter(&packed)
		if err != nil {
			return err
		}
		_, err = writer.Write(data)
		if err := errors.Join(err, writer.Close()); err != nil {
			return err
		}
		if err := errors.Join(writeFile(path+".xz", packed.Bytes(), 0o644), os.Remove(path)); err != nil {
			return err
		}
	}
	return nil
}
