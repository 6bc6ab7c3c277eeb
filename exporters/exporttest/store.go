package exporttest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lakegate/exporters/delta"
)

// Noise returns bytes that don't repeat, the same ones each time.
func Noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

// Content is data as Store.Upload takes it.
func Content(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

// StoreContract checks what delta.Store promises. open returns an empty store.
func StoreContract(t *testing.T, open func(*testing.T) delta.Store) {
	for name, check := range map[string]func(*testing.T, delta.Store){
		"missing files":              missingFiles,
		"one creator wins":           oneCreatorWins,
		"replace, list and delete":   replaceListDelete,
		"list from a name":           listFrom,
		"ranges":                     ranges,
		"upload once":                uploadOnce,
		"nothing unverified appears": nothingUnverifiedAppears,
	} {
		t.Run(name, func(t *testing.T) { check(t, open(t)) })
	}
}

func missingFiles(t *testing.T, store delta.Store) {
	_, err := store.Read(t.Context(), "absent")
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.ErrorIs(t, store.Download(t.Context(), "absent", io.Discard), fs.ErrNotExist)
	require.NoError(t, store.Delete(t.Context(), "absent"))
	objects, err := store.List(t.Context(), "absent/")
	require.NoError(t, err)
	require.Empty(t, objects)
}

func oneCreatorWins(t *testing.T, store delta.Store) {
	outcomes := make([]error, 8)
	var rivals sync.WaitGroup
	for i := range outcomes {
		rivals.Go(func() { outcomes[i] = store.Create(t.Context(), "log/0", fmt.Append(nil, i)) })
	}
	rivals.Wait()
	data, err := store.Read(t.Context(), "log/0")
	require.NoError(t, err)
	require.Len(t, data, 1)
	for i, outcome := range outcomes {
		if string(data) == fmt.Sprint(i) {
			require.NoError(t, outcome)
		} else {
			require.ErrorIs(t, outcome, fs.ErrExist)
		}
	}
}

func replaceListDelete(t *testing.T, store delta.Store) {
	for _, name := range []string{"top", "dir/a b+%é#?", "dir/deeper/c", "dirt"} {
		require.NoError(t, store.Replace(t.Context(), name, []byte("old")))
	}
	require.NoError(t, store.Replace(t.Context(), "top", []byte("new")))
	data, err := store.Read(t.Context(), "top")
	require.NoError(t, err)
	require.Equal(t, "new", string(data))

	require.Equal(t, []string{"dir/a b+%é#?"}, Names(t, store, "dir/"))
	require.Equal(t, []string{"dirt", "top"}, Names(t, store, ""))
	folders, err := store.Folders(t.Context())
	require.NoError(t, err)
	require.Equal(t, []string{"dir"}, folders)
	require.NoError(t, store.Delete(t.Context(), "top"))
	objects, err := store.List(t.Context(), "")
	require.NoError(t, err)
	require.Len(t, objects, 1)
	require.WithinDuration(t, time.Now(), objects[0].Modified, 10*time.Minute)
	require.EqualValues(t, 3, objects[0].Size)

	require.NoError(t, store.Replace(t.Context(), "dirt", []byte("new")))
	replaced, err := store.List(t.Context(), "")
	require.NoError(t, err)
	require.NotEqual(t, objects[0].ETag, replaced[0].ETag)
}

func listFrom(t *testing.T, store delta.Store) {
	from := func(dir, from string, limit int) (names []string) {
		for object, err := range store.ListFrom(t.Context(), dir, from) {
			require.NoError(t, err)
			names = append(names, object.Name)
			if len(names) == limit {
				break
			}
		}
		return names
	}
	require.Empty(t, from("dir/", "dir/a", 9))
	for _, name := range []string{"dir/c", "dir/a", "dir/b +", "dir/b/deeper", "dirt"} {
		require.NoError(t, store.Replace(t.Context(), name, []byte("x")))
	}
	require.Equal(t, []string{"dir/b +", "dir/c"}, from("dir/", "dir/b +", 9))
	require.Equal(t, []string{"dir/a", "dir/b +"}, from("dir/", "", 2))
	require.Equal(t, []string{"dirt"}, from("", "d", 9))
}

func ranges(t *testing.T, store delta.Store) {
	require.NoError(t, store.Create(t.Context(), "a b", []byte("0123456789")))
	read := make([]byte, 3)
	require.NoError(t, store.ReadAt(t.Context(), "a b", read, 7))
	require.Equal(t, "789", string(read))
	require.Error(t, store.ReadAt(t.Context(), "a b", read, 8))
	require.ErrorIs(t, store.ReadAt(t.Context(), "absent", read, 0), fs.ErrNotExist)

	for range 2 {
		require.NoError(t, store.Concatenate(t.Context(), "joined", []delta.Range{{Name: "a b", Offset: 8, Length: 2}, {Name: "a b", Length: 3}}, []byte("!")))
		joined, err := store.Read(t.Context(), "joined")
		require.NoError(t, err)
		require.Equal(t, "89012!", string(joined))
	}
	require.Error(t, store.Concatenate(t.Context(), "of nothing", []delta.Range{{Name: "absent", Length: 1}}, []byte("!")))
	require.Error(t, store.Concatenate(t.Context(), "short", []delta.Range{{Name: "a b", Offset: 8, Length: 3}}, []byte("!")))
}

// uploadSizes lie on both sides of a block's.
var uploadSizes = map[string]int{"small": 1000, "large": 5<<20 + 1}

func uploadOnce(t *testing.T, store delta.Store) {
	for name, size := range uploadSizes {
		want := Noise(size)
		for _, toSend := range []int{size, 0} {
			sent, err := delta.UploadBytes(t.Context(), store, name, want)
			require.NoError(t, err)
			require.EqualValues(t, toSend, sent)
		}
		var got bytes.Buffer
		require.NoError(t, store.Download(t.Context(), name, &got))
		require.True(t, bytes.Equal(want, got.Bytes()))
	}
}

func nothingUnverifiedAppears(t *testing.T, store delta.Store) {
	refused := errors.New("the rows differ")
	for name, size := range uploadSizes {
		upload := func(verdict error) error {
			_, err := store.Upload(t.Context(), name, Content(Noise(size)), func() error { return verdict })
			return err
		}
		require.ErrorIs(t, upload(refused), refused)
		require.NotContains(t, Names(t, store, ""), name)
		require.ErrorIs(t, store.Download(t.Context(), name, io.Discard), fs.ErrNotExist)
		require.NoError(t, upload(nil))
		require.ErrorIs(t, upload(refused), refused, "a file that is there already")
	}
}

// Names lists a folder of a store.
func Names(t testing.TB, store delta.Store, dir string) (names []string) {
	t.Helper()
	objects, err := store.List(t.Context(), dir)
	require.NoError(t, err)
	for _, object := range objects {
		names = append(names, object.Name)
	}
	return names
}
