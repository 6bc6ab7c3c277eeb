package store_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"io/fs"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"lakegate/internal/iceberg/lake"
	"lakegate/internal/iceberg/laketest"
	"lakegate/internal/iceberg/store"
)

func TestLocal(t *testing.T) { contract(t, laketest.Embedded(t, t.TempDir()), laketest.Name) }

func TestALocalFileIsReplacedOnlyByAWholeOne(t *testing.T) {
	ctx, files, folder := t.Context(), store.Local{}, t.TempDir()
	path := folder + "/copy.parquet"
	require.NoError(t, lake.WriteFile(ctx, files, path, []byte("older")))
	holds := func(want string) {
		got, err := lake.ReadFile(ctx, files, path)
		require.NoError(t, err)
		require.Equal(t, want, string(got))
	}
	upload, err := files.Create(ctx, path)
	require.NoError(t, err)
	_, err = upload.Write([]byte("ne"))
	require.NoError(t, err)
	holds("older") // which is what a kill would leave
	upload.Abort()
	holds("older")
	require.NoError(t, lake.WriteFile(ctx, files, path, []byte("newer")))
	holds("newer")
	left, err := os.ReadDir(folder)
	require.NoError(t, err)
	require.Len(t, left, 1)
}

// contract is what every lake.Store promises.
func contract(t *testing.T, opened *lake.Lake, name lake.Name) {
	ctx, files := t.Context(), opened.Store
	folder := laketest.Create(t, opened, name, nil).View().State.Metadata.Location() + "/data"
	path, content := folder+"/site=a b+ż%2F/large", make([]byte, 17<<20)
	_, _ = rand.Read(content)
	for _, target := range []string{path, path + "-aborted"} {
		upload, err := files.Create(ctx, target)
		require.NoError(t, err)
		for part := range slices.Chunk(content, 1<<20) {
			_, err = upload.Write(part)
			require.NoError(t, err)
		}
		if target == path {
			require.NoError(t, upload.Close())
		}
		upload.Abort()
	}
	brief, cancel := context.WithCancel(ctx)
	outlived, err := files.Create(brief, path+"-outlived")
	cancel()
	require.NoError(t, err)
	require.ErrorIs(t, outlived.Close(), context.Canceled)
	outlived.Abort()

	var listed []string
	require.NoError(t, files.List(ctx, folder, func(object lake.Object) error {
		require.EqualValues(t, len(content), object.Size)
		listed = append(listed, object.Path)
		return nil
	}))
	require.Equal(t, []string{path}, listed)

	whole, err := lake.ReadFile(ctx, files, path)
	require.NoError(t, err)
	require.True(t, bytes.Equal(content, whole))
	body, err := files.Get(ctx, path, 9<<20, 5)
	require.NoError(t, err)
	part, err := io.ReadAll(body)
	require.NoError(t, err)
	require.NoError(t, body.Close())
	require.Equal(t, content[9<<20:][:5], part)

	require.NoError(t, files.Remove(ctx, path))
	require.NoError(t, files.Remove(ctx, path))
	_, err = lake.ReadFile(ctx, files, path)
	require.ErrorIs(t, err, fs.ErrNotExist)
}
