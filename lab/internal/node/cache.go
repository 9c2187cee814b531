package node

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
)

// keyOf names a cache entry by all that it depends on.
func keyOf(parts ...any) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%#v\n", part)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:12])
}

// writeJSON keeps the file from other users, since a saved guest's has its keys.
func writeJSON(path string, v any) error {
	text, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

func readJSON(path string, v any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, v)
}
