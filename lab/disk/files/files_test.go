package files

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"powercut/internal/property"
)

func TestAFileIsItsExtentsAndZeros(t *testing.T) {
	v := Volume{Content: Plain(strings.NewReader("abcdefghij"))}
	f := File{Size: 7, Extents: []Extent{{1, 8, 2}, {5, 0, 4}, {9, 4, 1}}}
	data, err := io.ReadAll(v.Open(f))
	require.NoError(t, err)
	assert.Equal(t, "\x00ij\x00\x00ab", string(data))

	for at := range data {
		zeroed, err := io.ReadAll(v.Open(f.With(int64(at), File{Size: 1})))
		require.NoError(t, err)
		assert.Equal(t, slices.Concat(data[:at], []byte{0}, data[at+1:]), zeroed)
	}
	moved, err := io.ReadAll(v.Open(f.With(0, f.Part(2, 4))))
	require.NoError(t, err)
	assert.Equal(t, "j\x00\x00a\x00ab", string(moved))

	runs := slices.Collect(v.Runs(f))
	require.Len(t, runs, 2)
	assert.Equal(t, Extent{5, 0, 2}, runs[1].Extent)
	assert.EqualValues(t, 8, runs[0].SourceOffset)

	_, err = io.ReadAll(v.Open(File{Size: 4, Extents: []Extent{{0, 8, 4}}}))
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF, "a short disk must not read as a short file")
}

func TestCheck(t *testing.T) {
	assert.NoError(t, Volume{Files: []File{{Path: "a", Dir: true}, {Path: "a.b"}, {Path: "a/b"}}}.Check())
	for reason, lists := range map[string][][]File{
		"clean path":     {{{Path: "../a"}}, {{Path: "/a"}}, {{Path: "a/../b"}}, {{Path: "."}}, {{}}},
		"out of order":   {{{Path: "b"}, {Path: "a"}}, {{Path: "a"}, {Path: "a"}}},
		"its folder":     {{{Path: "a/b"}}, {{Path: "a"}, {Path: "a/b"}}},
		"negative size":  {{{Path: "a", Size: -1}}},
		"overlapping or": {{{Path: "a", Extents: []Extent{{0, 0, 2}, {1, 9, 2}}}}},
	} {
		for _, list := range lists {
			assert.ErrorContains(t, Volume{Files: list}.Check(), reason)
		}
	}
}

func TestKindOf(t *testing.T) {
	for kind, names := range map[Kind]string{
		Redo:        "ib_logfile0 #innodb_redo/#ib_redo9 #innodb_redo/#ib_redo10_tmp",
		Binlog:      "binlog.000001 binlog.1000000",
		Index:       "binlog.index binlog.index_crash_safe binlog.~rec~",
		Doublewrite: "#ib_16384_0.dblwr #ib_16384_0.bdblwr",
		Tablespace:  "ibdata1 mysql.ibd undo_001 undo001 own.ibu db/binlog.ibd",
		Other:       "auto.cnf ibtmp1 #innodb_temp/temp_1.ibt undo_1_trunc.log binlog.state",
	} {
		for name := range strings.FieldsSeq(names) {
			assert.Equal(t, kind, KindOf("mysql/"+name), name)
		}
	}
}

func TestMapAgreesWithAByteByByteModel(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		const size = 64
		var model [size]Place
		for i := range model {
			model[i] = Place{Extent: Extent{DiskOffset: int64(i), Length: 1}, Kind: Metadata}
		}
		var volumes []Volume
		for range rapid.IntRange(0, 8).Draw(t, "listings") {
			e := Extent{Offset: 100, DiskOffset: rapid.Int64Range(0, size-1).Draw(t, "at")}
			e.Length = rapid.Int64Range(1, size-e.DiskOffset).Draw(t, "length")
			name := rapid.SampledFrom([]string{"", "ibdata1", "binlog.000001"}).Draw(t, "file")
			v, kind := Volume{Journal: []Extent{e}}, Journal
			if name != "" {
				v, kind = Volume{Files: []File{{Path: name, Extents: []Extent{e}}}}, KindOf(name)
			}
			volumes = append(volumes, v)
			for i := range e.Length {
				model[e.DiskOffset+i] = Place{Extent{e.Offset + i, e.DiskOffset + i, 1}, name, kind}
			}
		}
		m := NewMap(volumes...)
		at := rapid.Int64Range(0, size-1).Draw(t, "from")
		for _, p := range m.Range(at, size-at) {
			require.Equal(t, at, p.DiskOffset)
			for range p.Length {
				require.Equal(t, model[at], p.within(at, at+1))
				require.Equal(t, model[at], m.At(at))
				at++
			}
		}
		require.EqualValues(t, size, at)
	})
}
