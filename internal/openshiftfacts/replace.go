package openshiftfacts

import (
	"fmt"
	"time"

	"nodejoin/internal/atomicfile"
)

const lockTimeout = 30 * time.Second

// replaceWithBackup needs the folder to be locked.
func replaceWithBackup(path string, data []byte, attrs attributes, backup string, old []byte) error {
	if backup != "" {
		if err := atomicfile.Replace(backup, old, path, atomicfile.Mode(0o600)); err != nil {
			return fmt.Errorf("making a backup: %w", err)
		}
	}
	return atomicfile.Replace(path, data, path, func(temporary string) error {
		_, err := attrs.applyOwnership(temporary, false)
		return err
	})
}
