// Package redo recognizes one fault in the redo log of MariaDB 10.8 and later:
// old records behind the true end of the log, which recovery takes for new
// ones. It finds states to recover and explains failures, and has no part in a verdict.
//
//	0      "Phys", 4 bytes unused, the LSN of byte 12288
//	4096   a checkpoint: its LSN, ...; at 8192 the other one
//	12288  a ring of mini-transactions: records, a byte 0 or 1 that tells the
//	       laps of the ring apart, and the CRC-32C of the records
//
// An encrypted log has the high bit of its first byte set, and before each CRC
// a nonce of 8 bytes, which the CRC covers too.
package redo

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
)

// FileName is that of the log.
const FileName = "ib_logfile0"

const (
	headerBytes = 12288
	// The server writes its log in blocks of 512 to 4096 bytes.
	leastBlock, largestBlock = 512, 4096
	// maxBytes bounds how much log is read.
	maxBytes = 256 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Stale is a run of mini-transactions that ends the log and repeats an earlier
// one, byte for byte and at the same place in its block.
type Stale struct {
	// LSN is where the repeat begins, and the log should have ended. Offset is
	// the same place in the file.
	LSN, Offset int64
	// From is the LSN of the original.
	From    int64
	Records int
}

// A ring is a log file of the known format.
type ring struct {
	file                    *io.SectionReader
	size, first, checkpoint int64
	nonceBytes              int
}

// open gives nil for a log of another format.
func open(file *io.SectionReader) (*ring, error) {
	r := &ring{file: file, size: file.Size() - headerBytes}
	if r.size <= 0 {
		return nil, nil
	}
	header := make([]byte, headerBytes)
	if _, err := file.ReadAt(header, 0); err != nil {
		return nil, err
	}
	var known bool
	r.nonceBytes, known = map[string]int{"Phys": 0, "\xd0hys": 8}[string(header[:4])]
	lsnAt := func(offset int) int64 { return int64(binary.BigEndian.Uint64(header[offset:])) }
	if r.first, r.checkpoint = lsnAt(8), max(lsnAt(4096), lsnAt(8192)); !known || r.first < 0 || r.checkpoint < r.first {
		return nil, nil
	}
	return r, nil
}

// Checkpoint gives the LSN at which recovery starts, or 0 for a log of another format.
func Checkpoint(file *io.SectionReader) (int64, error) {
	r, err := open(file)
	if r == nil {
		return 0, err
	}
	return r.checkpoint, nil
}

// from gives the log from an LSN as far as recovery accepts it, and where each mini-transaction starts.
func (r *ring) from(lsn int64) (log []byte, starts []int, err error) {
	start := (lsn - r.first) % r.size
	stream := io.MultiReader(io.NewSectionReader(r.file, headerBytes+start, r.size-start),
		io.NewSectionReader(r.file, headerBytes, start))
	return read(io.LimitReader(stream, maxBytes), r.nonceBytes, func(at int) byte {
		return byte(^((lsn - r.first + int64(at)) / r.size) & 1)
	})
}

// A Follower reads one log again and again as it grows, each time from near its last end.
type Follower struct {
	// tail is the end of the log as it was last read, from lsn on.
	lsn  int64
	tail []byte
}

// Retracts reports whether the log no longer has all that recovery would have accepted the last time.
func (f *Follower) Retracts(file *io.SectionReader) (bool, error) {
	r, err := open(file)
	if r == nil {
		return false, err
	}
	// The server may have written over what lies before a checkpoint.
	if f.lsn < r.checkpoint {
		f.tail = f.tail[min(int64(len(f.tail)), r.checkpoint-f.lsn):]
		f.lsn = r.checkpoint
	}
	log, starts, err := r.from(f.lsn)
	if err != nil {
		return false, err
	}
	retracts, keep := !bytes.HasPrefix(log, f.tail), 0
	for _, at := range starts {
		if len(log)-at >= largestBlock {
			keep = at
		}
	}
	f.lsn, f.tail = f.lsn+int64(keep), log[keep:]
	return retracts, nil
}

// StaleTail gives nil for a log that ends properly, or is of another format.
func StaleTail(file *io.SectionReader) (*Stale, error) {
	r, err := open(file)
	if r == nil {
		return nil, err
	}
	log, starts, err := r.from(r.checkpoint)
	if err != nil {
		return nil, err
	}
	for i, at := range starts {
		if len(log)-at > largestBlock {
			continue
		}
		for from := at - leastBlock; from >= 0; from -= leastBlock {
			if bytes.HasPrefix(log[from:], log[at:]) {
				return &Stale{
					LSN: r.checkpoint + int64(at), Offset: headerBytes + (r.checkpoint-r.first+int64(at))%r.size,
					From: r.checkpoint + int64(from), Records: len(starts) - i,
				}, nil
			}
		}
	}
	return nil, nil
}

// read gives the log as far as recovery accepts it, and where each
// mini-transaction starts.
func read(stream io.Reader, nonceBytes int, lapAt func(int) byte) (log []byte, starts []int, err error) {
	var buffer bytes.Buffer
	for at := 0; ; {
		log = buffer.Bytes()
		end := recordsEnd(log, at)
		crcAt := end + 1 + nonceBytes
		if crcAt+4 > len(log) {
			more := int64(min(max(2*largestBlock, len(log)), 1<<20))
			if n, err := buffer.ReadFrom(io.LimitReader(stream, more)); n == 0 || err != nil {
				return buffer.Bytes()[:at], starts, err
			}
			continue
		}
		crc := crc32.Update(crc32.Checksum(log[at:end], castagnoli), castagnoli, log[end+1:crcAt])
		if end == at || log[end] != lapAt(end) || crc != binary.BigEndian.Uint32(log[crcAt:]) {
			return log[:at], starts, nil
		}
		starts, at = append(starts, at), crcAt+4
	}
}

// recordsEnd steps over records. The low four bits of a record's first byte
// are its length, or 0 if a longer length follows.
func recordsEnd(log []byte, at int) int {
	for at < len(log) && log[at] > 1 {
		length := int(log[at] & 15)
		if length == 0 {
			if at+3 >= len(log) {
				return len(log)
			}
			switch b := log[at+1:]; {
			case b[0] < 0x80:
				length = 15 + int(b[0])
			case b[0] < 0xc0:
				length = 15 + 0x80 + int(b[0]&0x3f)<<8 + int(b[1])
			default:
				length = 15 + 0x4080 + int(b[0]&0x1f)<<16 + int(b[1])<<8 + int(b[2])
			}
		}
		at += 1 + length
	}
	return at
}
