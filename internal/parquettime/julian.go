package parquettime

import (
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/metadata"
)

const (
	julianInt96Key             = "org.apache.spark.legacyINT96"
	unixEpochDay, microsPerDay = 2440588, 86400_000000
)

// Julian says which values Spark has written to a file in the Julian calendar, as Databricks does by default.
type Julian struct{ Dates, Int96 bool }

// JulianIn reads that from a footer. Dates covers the instants that aren't INT96 too.
func JulianIn(footer *metadata.FileMetaData) Julian {
	keys := footer.KeyValueMetadata().Keys()
	return Julian{slices.Contains(keys, julianKey), slices.Contains(keys, julianInt96Key)}
}

// FromJulian gives the proleptic Gregorian day that has the year, month and day of a Julian one.
func FromJulian(day arrow.Date32) arrow.Date32 {
	if day >= firstSafeDay {
		return day
	}
	// Years begin in March here, and are counted from 4800 BC.
	days := int(day) + unixEpochDay + 32082
	year := (4*days + 3) / 1461
	inYear := days - 1461*year/4
	month := (5*inYear + 2) / 153
	return arrow.Date32FromTime(time.Date(year-4800, time.Month(month+3), inYear-(153*month+2)/5+1, 0, 0, 0, 0, time.UTC))
}

// InstantFromJulian is FromJulian for microseconds that a session in UTC wrote.
func InstantFromJulian(at arrow.Timestamp) arrow.Timestamp {
	day := at / microsPerDay
	if at%microsPerDay < 0 {
		day--
	}
	return at + (arrow.Timestamp(FromJulian(arrow.Date32(day)))-day)*microsPerDay
}
