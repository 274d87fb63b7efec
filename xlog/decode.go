package xlog

import "encoding/binary"

// The ids that open the headers inside a record.
const (
	maxBlockID  = 32
	idTopXID    = 252 // from 14
	idOrigin    = 253
	idMainLong  = 254
	idMainShort = 255
)

// The flags that share a byte with a block's fork.
const (
	blockForkMask = 0x0F
	blockHasImage = 0x10
	blockHasData  = 0x20
	blockWillInit = 0x40
	blockSameRel  = 0x80
)

// The flags of a page image. 15 renumbered them to make room for more methods.
const (
	imageHasHole = 0x01

	imageCompressed14 = 0x02
	imageApply14      = 0x04

	imageApply = 0x02
	imagePGLZ  = 0x04
	imageLZ4   = 0x08
	imageZstd  = 0x10
)

// Decode checks the CRC of raw, one whole record without page headers, and
// fills r with its parts. It reuses r.Blocks, copies nothing, and leaves r.End
// to the caller, who knows the pages. The error is a [*FormatError].
func (r *Record) Decode(v Version, at LSN, raw []byte) error {
	le := binary.LittleEndian
	r.LSN, r.Version, r.Raw = at, v, raw
	if len(raw) < RecordHeaderSize+2 || len(raw) >= shortLimit || int(le.Uint32(raw)) != len(raw) {
		return r.decodeAny()
	}
	r.decodeHeader((*[RecordHeaderSize]byte)(raw))
	stored := le.Uint32(raw[crcOffset:RecordHeaderSize])

	switch {
	case hasOnlyMain(raw[24], raw[25], len(raw)):
		r.Blocks, r.Main = r.Blocks[:0], raw[26:]
	case len(raw) > oneBlockHeaders && hasOnePlainBlock((*[oneBlockHeaders]byte)(raw), len(raw)) &&
		cap(r.Blocks) > 0 && !r.Blocks[:1][0].HasImage: // an old image would have to be cleared
		r.Blocks = r.Blocks[:1]
		b, flags, n, rest := &r.Blocks[0], raw[25], le.Uint16(raw[26:]), raw[oneBlockHeaders:]
		b.ID, b.Fork, b.WillInit = 0, Fork(flags&blockForkMask), flags&blockWillInit != 0
		b.Relation = Relation{OID(le.Uint32(raw[28:])), OID(le.Uint32(raw[32:])), OID(le.Uint32(raw[36:]))}
		b.Number = BlockNumber(le.Uint32(raw[40:]))
		b.Data, r.Main = rest[:n], rest[n:]
	default:
		return r.decodeAny()
	}
	// Last, so that little has to be kept across the call.
	if shortChecksum(&raw[0], len(raw)) != stored {
		return r.decodeAny()
	}
	return nil
}

// Nine records in ten have a short main data and either no block, or one with no image.
// Their headers are at fixed places, and the two functions below recognise them.

// hasOnlyMain takes the two bytes after the fixed header, and the record's length.
func hasOnlyMain(id, main uint8, length int) bool {
	return id == idMainShort && RecordHeaderSize+2+int(main) == length
}

// oneBlockHeaders is the size of the fixed header, a block's and that of a short main data.
const oneBlockHeaders = RecordHeaderSize + 20 + 2

// hasOnePlainBlock requires that block 0 has no image and names its relation, that its flags
// match its data, that the main data comes next, and that the lengths add up.
func hasOnePlainBlock(h *[oneBlockHeaders]byte, length int) bool {
	data := int(binary.LittleEndian.Uint16(h[26:]))
	return h[24] == 0 && h[44] == idMainShort && oneBlockHeaders+data+int(h[45]) == length &&
		h[25]&(blockHasImage|blockSameRel|blockHasData) == uint8(-data>>16)&blockHasData
}

func (r *Record) decodeHeader(h *[RecordHeaderSize]byte) {
	r.XID, r.Prev = XID(binary.LittleEndian.Uint32(h[4:])), LSN(binary.LittleEndian.Uint64(h[8:]))
	r.Info, r.Rmgr, r.TopXID, r.Origin = h[16], RmgrID(h[17]), 0, 0
}

// decodeAny is Decode for r.Raw of any shape, and finds every fault.
func (r *Record) decodeAny() error {
	le, raw := binary.LittleEndian, r.Raw
	if len(raw) < RecordHeaderSize {
		return r.fault(BadLength, uint64(len(raw)), RecordHeaderSize)
	}
	if length := le.Uint32(raw); uint64(length) != uint64(len(raw)) {
		return r.fault(BadLength, uint64(length), uint64(len(raw)))
	}
	if stored, sum := le.Uint32(raw[crcOffset:]), checksum(raw); stored != sum {
		return r.fault(BadChecksum, uint64(stored), uint64(sum))
	}
	r.decodeHeader((*[RecordHeaderSize]byte)(raw))
	return r.decodeContents()
}

// blockLengths holds what a block's header says of the contents further on.
type blockLengths struct{ image, data uint16 }

// decodeContents reads the headers after the fixed one, then cuts what follows
// them into images, block data and main data.
func (r *Record) decodeContents() error {
	var (
		le       = binary.LittleEndian
		raw      = r.Raw
		p        = RecordHeaderSize
		contents int64 // bytes that the headers so far have promised
		main     uint32
		lengths  [maxBlockID + 1]blockLengths
		n        int // blocks so far
		lastID   = -1
	)
headers:
	for int64(len(raw)-p) > contents {
		id, h := raw[p], raw[p+1:]
		switch {
		case id <= maxBlockID:
			if int(id) <= lastID {
				return r.fault(BadBlockOrder, uint64(id), 0)
			}
			if len(h) < 3 {
				return r.fault(BadContentsLength, 0, 0)
			}
			if n == cap(r.Blocks) {
				r.Blocks = append(r.Blocks[:n], Block{})
			}
			blocks := r.Blocks[:n+1]
			b, flags, size := &blocks[n], h[0], blockLengths{data: le.Uint16(h[1:])}
			if (flags&blockHasData != 0) != (size.data != 0) {
				return r.blockDataFault(size.data)
			}
			b.ID, b.Fork, b.WillInit = id, Fork(flags&blockForkMask), flags&blockWillInit != 0
			p += 4
			if flags&blockHasImage != 0 {
				used, length, err := r.decodeImageHeader(&b.Image, raw[p:])
				if err != nil {
					return err
				}
				b.HasImage, size.image = true, length
				p += used
			} else if b.HasImage {
				b.HasImage, b.Image = false, Image{}
			}
			h = raw[p:]
			switch same := flags&blockSameRel != 0; {
			case !same && len(h) >= 16:
				b.Relation = Relation{OID(le.Uint32(h)), OID(le.Uint32(h[4:])), OID(le.Uint32(h[8:]))}
				b.Number = BlockNumber(le.Uint32(h[12:]))
				p += 16
			case same && n == 0:
				return r.fault(MissingRelation, 0, 0)
			case same && len(h) >= 4:
				b.Relation, b.Number = blocks[n-1].Relation, BlockNumber(le.Uint32(h))
				p += 4
			default:
				return r.fault(BadContentsLength, 0, 0)
			}
			lengths[n], lastID = size, int(id)
			contents += int64(size.image) + int64(size.data)
			n++
		case id == idMainShort && len(h) >= 1:
			main = uint32(h[0])
			p += 2
			break headers
		case id == idMainLong && len(h) >= 4:
			main = le.Uint32(h)
			p += 5
			break headers
		case id == idOrigin && len(h) >= 2:
			r.Origin = Origin(le.Uint16(h))
			p += 3
		case id == idTopXID && r.Version >= 14 && len(h) >= 4:
			r.TopXID = XID(le.Uint32(h))
			p += 5
		case id < idTopXID, id == idTopXID && r.Version < 14:
			return r.fault(BadBlockID, uint64(id), 0)
		default:
			return r.fault(BadContentsLength, 0, 0)
		}
	}
	if int64(len(raw)-p) != contents+int64(main) {
		return r.fault(BadContentsLength, 0, 0)
	}
	r.Blocks = r.Blocks[:n]
	for i := range r.Blocks {
		b := &r.Blocks[i]
		if b.HasImage {
			end := p + int(lengths[i].image)
			b.Image.Data, p = raw[p:end], end
		}
		end := p + int(lengths[i].data)
		b.Data, p = raw[p:end], end
	}
	r.Main = raw[p:]
	return nil
}

// decodeImageHeader fills im, but for its Data, from the start of h. It returns
// the size of the header and that of the image.
func (r *Record) decodeImageHeader(im *Image, h []byte) (used int, length uint16, err error) {
	le := binary.LittleEndian
	if len(h) < 5 {
		return 0, 0, r.fault(BadContentsLength, 0, 0)
	}
	used, length = 5, le.Uint16(h)
	flags := h[4]
	hole := flags&imageHasHole != 0
	*im = Image{HoleOffset: le.Uint16(h[2:])}
	im.Compression, im.Apply = imageFlags(r.Version, flags)
	compressed := im.Compression != Uncompressed
	switch {
	case !compressed:
		im.HoleLength = BlockSize - length
	case hole && len(h) < 7:
		return 0, 0, r.fault(BadContentsLength, 0, 0)
	case hole:
		used, im.HoleLength = 7, le.Uint16(h[5:])
	}
	where := uint64(im.HoleOffset)<<16 | uint64(im.HoleLength)
	noHole := im.HoleOffset == 0 || im.HoleLength == 0 || length == BlockSize
	switch {
	case hole && noHole:
		err = r.fault(BadImageHole, where, uint64(length))
	case !hole && where != 0:
		err = r.fault(UnexpectedImageHole, where, 0)
	case compressed && length == BlockSize:
		err = r.fault(BadCompressedImage, uint64(length), 0)
	}
	return used, length, err
}

func imageFlags(v Version, flags uint8) (c Compression, apply bool) {
	if v < 15 {
		if flags&imageCompressed14 != 0 {
			c = PGLZ
		}
		return c, flags&imageApply14 != 0
	}
	switch {
	case flags&imagePGLZ != 0:
		c = PGLZ
	case flags&imageLZ4 != 0:
		c = LZ4
	case flags&imageZstd != 0:
		c = Zstd
	}
	return c, flags&imageApply != 0
}

func (r *Record) blockDataFault(length uint16) error {
	if length == 0 {
		return r.fault(MissingBlockData, 0, 0)
	}
	return r.fault(UnexpectedBlockData, uint64(length), 0)
}

func (r *Record) fault(kind ErrorKind, got, want uint64) error {
	return &FormatError{Kind: kind, LSN: r.LSN, Got: got, Want: want}
}
