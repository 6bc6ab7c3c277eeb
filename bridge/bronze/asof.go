package bronze

// Before returns a Seq up to which no event has a source time later than the given one. It reads no file.
func (l *Log) Before(micros int64) int64 {
	times, _ := l.view.Schema.FindFieldByName(Own[ownSourceTime].Name)
	seq := l.Seq
	for _, file := range filesBeyond(l.view, Own[ownSeq].Name, 0) {
		if _, latest, known := file.LongBounds(times.ID); !known || latest > micros {
			seq = min(seq, max(file.low, 1)-1)
		}
	}
	return seq
}
