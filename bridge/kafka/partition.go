package kafka

import "github.com/twmb/franz-go/pkg/kgo"

// partition is a reader's offset in one partition, and the records buffered from there on.
type partition struct {
	id int32
	// next is the offset after the last consumed record, and epoch is that record's leader epoch.
	next  int64
	epoch int32
	// stop is the offset at which Peek stops, as SetStopOffsets found it.
	stop int64
	// emptyUntil is above next if the offsets between them are known to hold no record.
	emptyUntil int64
	// held is set while Peek passes over the partition.
	held bool

	fetched []*kgo.Record
	// bufferedBytes is the bytes of fetched, and lastFetch those that the last fetch added.
	bufferedBytes, lastFetch int64
	paused                   bool
}

// recordOverhead is roughly what a fetched record takes beside its key and value.
const recordOverhead = 160

func sizeOf(record *kgo.Record) int64 {
	return int64(len(record.Key) + len(record.Value) + recordOverhead)
}

func (p *partition) push(records []*kgo.Record) {
	p.lastFetch = 0
	for _, record := range records {
		p.lastFetch += sizeOf(record)
	}
	p.bufferedBytes += p.lastFetch
	if p.buffered() {
		records = append(p.fetched, records...)
	}
	p.fetched = records
}

func (p *partition) pop() {
	record := p.fetched[0]
	p.next, p.epoch = record.Offset+1, record.LeaderEpoch
	p.bufferedBytes -= sizeOf(record)
	record.Recycle()
	p.fetched[0], p.fetched = nil, p.fetched[1:]
}

func (p *partition) buffered() bool { return len(p.fetched) > 0 }

func (p *partition) ready() bool { return p.buffered() && !p.held }

// due reports whether a record before the stop offset is buffered.
func (p *partition) due() bool { return p.ready() && p.fetched[0].Offset < p.stop }

// starved reports whether the buffer is empty although records before the stop offset may remain.
func (p *partition) starved() bool {
	return !p.held && !p.buffered() && max(p.next, p.emptyUntil) < p.stop
}
