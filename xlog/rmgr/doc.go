// Package rmgr decodes the payloads of WAL records: what each of PostgreSQL's
// resource managers puts after the headers that package xlog reads.
//
// [OpOf] and [Name] tell a record's type without touching its payload. A
// [Decoder] reads the payload into a struct, one for each meaning and shared by
// all majors, and gives three views of that struct: the value itself,
// pg_waldump's text and JSON. It can also scrub a record of user data.
//
// The structs are exported for all records about rows, transactions, storage and
// databases, and for checkpoints, restore points and logical messages. Switch on
// the type that [Decoder.Decode] returns. Where several types of record share a
// struct, as UPDATE and HOT_UPDATE do, the record's [Op] tells them apart. The
// payloads of indexes and the remaining records are available as text and JSON.
//
// Payloads are known for the majors from [xlog.OldestVersion] to
// [xlog.NewestVersion], as written on 64-bit little-endian machines. A record of
// another major, of a custom resource manager or of an unknown type has an
// opaque payload, which is not an error.
package rmgr
