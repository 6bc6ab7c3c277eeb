package keyindex

import (
	"slices"

	"golang.org/x/sync/errgroup"
)

const (
	// readerKeys is how many keys are worth a goroutine.
	readerKeys = 256
	// maxReaders is more than the cores can run: in an index that the page cache doesn't hold, each key waits for the disk.
	maxReaders = 16
)

// Fetch reads many keys at once, for the calls of Get that follow. In order and on a few iterators, that costs far less.
// It reorders keys.
func (x *Index) Fetch(keys []string) error {
	if err := x.findHighest(); err != nil {
		return err
	}
	keys = slices.DeleteFunc(keys, func(key string) bool { return key > *x.highest })
	slices.Sort(keys)
	found, share := make([]Entry, len(keys)), max(readerKeys, len(keys)/maxReaders+1)
	var readers errgroup.Group
	for from := 0; from < len(keys); from += share {
		to := min(from+share, len(keys))
		readers.Go(func() error { return x.read(keys[from:to], found[from:to]) })
	}
	if err := readers.Wait(); err != nil {
		return err
	}
	x.fetched = make(map[string]Entry, len(keys))
	for i, key := range keys {
		x.fetched[key] = found[i]
	}
	return nil
}

func (x *Index) read(keys []string, into []Entry) error {
	it, err := x.iterate()
	if err != nil {
		return err
	}
	wanted := x.start(entries)
	for i, key := range keys {
		wanted = append(wanted[:len(x.prefix)+1], key...)
		if it.SeekPrefixGE(wanted) {
			into[i] = decode(it.Value())
		} else if it.Error() != nil {
			break
		}
	}
	return explain(it.Close())
}
