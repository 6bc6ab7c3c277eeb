package bronze

// Before returns a Seq up to which no event after the horizon has a source time later than the given one. It reads no file.
func (l *Log) Before(micros int64) int64 { return l.noneLater(ownSourceTime, micros) }

// noneLater is Before for any of the times in Own.
func (l *Log) noneLater(column int, micros int64) int64 {
	times, _ := l.view.Schema.FindFieldByName(Own[column].Name)
	seq := l.Seq
	for _, file := range filesBeyond(l.view, Own[ownSeq].Name, l.Horizon.Seq) {
		if _, latest, known := file.LongBounds(times.ID); !known || latest > micros {
			seq = min(seq, max(file.low, l.Horizon.Seq+1)-1)
		}
	}
	return seq
}
