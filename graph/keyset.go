package graph

import "math/bits"

// keySet holds the keys of edges. Only an absent key may be added, and only a present one removed.
// With a Go map in its place, the largest graphs take over a minute to shuffle.
type keySet interface {
	has(key uint64) bool
	add(key uint64)
	remove(key uint64)
}

// newKeySet returns whichever form is smaller.
func newKeySet(nodes, edges int) keySet {
	words := uint64(nodes)*uint64(nodes)/64 + 1
	slots := uint64(3 * edges) // probes stay short while two thirds are empty
	if words <= slots {
		return make(bitSet, words)
	}
	return make(hashSet, slots+1)
}

// bitSet has a bit for every possible key: it is a []bool, packed 64 to a word.
type bitSet []uint64

func (s bitSet) has(key uint64) bool { return s[key/64]&(1<<(key%64)) != 0 }
func (s bitSet) add(key uint64)      { s[key/64] |= 1 << (key % 64) }
func (s bitSet) remove(key uint64)   { s[key/64] &^= 1 << (key % 64) }

// hashSet is a hash table with linear probing, in which 0 marks an empty slot.
type hashSet []uint64

// home returns the slot where the search for a key starts, by Fibonacci hashing. The key times 2⁶⁴/φ is
// read as a fraction of 2⁶⁴, and the slot is ⌊fraction × slots⌋, which takes no division.
func (s hashSet) home(key uint64) int {
	const inverseGoldenRatio = 0x9e3779b97f4a7c15
	slot, _ := bits.Mul64(key*inverseGoldenRatio, uint64(len(s)))
	return int(slot)
}

func (s hashSet) next(slot int) int {
	if slot+1 == len(s) {
		return 0
	}
	return slot + 1
}

// find returns the slot that holds a key, or the empty one where it belongs.
func (s hashSet) find(key uint64) int {
	slot := s.home(key)
	for s[slot] != key && s[slot] != 0 {
		slot = s.next(slot)
	}
	return slot
}

func (s hashSet) has(key uint64) bool { return s[s.find(key)] != 0 }
func (s hashSet) add(key uint64)      { s[s.find(key)] = key }

func (s hashSet) remove(key uint64) {
	hole := s.find(key)
	s[hole] = 0
	// The hole would end the search for the keys that follow it, so they are put in again.
	for slot := s.next(hole); s[slot] != 0; slot = s.next(slot) {
		moved := s[slot]
		s[slot] = 0
		s.add(moved)
	}
}
