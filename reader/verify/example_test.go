package verify_test

import (
	"context"
	"fmt"
	"time"

	"github.com/walsift/walsift/reader"
	"github.com/walsift/walsift/reader/verify"
)

func Example() {
	wal, err := reader.Open("../../testdata/diverged-18", reader.Options{Audit: true})
	if err != nil {
		panic(err)
	}
	defer wal.Close()
	report, err := verify.Run(context.Background(), wal, verify.Options{})
	if err != nil {
		panic(err)
	}
	fmt.Println("sound:", report.OK())
	fmt.Println("restorable to", report.RestorableTo, "at", report.RestorableToTime.Format(time.DateTime), "via timelines", report.Via)
	for _, note := range report.Notes {
		fmt.Println("note:", note.Kind, "at", note.LSN)
	}
	// Output:
	// sound: true
	// restorable to 0/1400000 at 2026-12-25 10:00:16 via timelines [1 2]
	// note: partial at 0/1200000
	// note: abandoned_branch at 0/12493A0
}
