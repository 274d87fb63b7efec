package undo

import (
	"github.com/walsift/walsift/cmd/internal/rowtext"
	"github.com/walsift/walsift/reader/rows"
)

// maxPlans bounds a batch's plans, since each ALTER TABLE makes a new version of its table.
const maxPlans = 1000

// batch holds the SQL of consecutive changes. It is filled on any goroutine.
type batch struct {
	script *Script
	step   step
	plans  map[*rows.Table]*planned
	last   *planned

	block        []byte
	used         []*planned // those that have counts
	transactions []rows.Transaction
	unknown      rowtext.Tally
}

// planned is a plan, and what a batch has done with it.
type planned struct {
	*plan
	insertion int
	counts
}

// counts says what becomes of a table's changes.
type counts struct {
	changes int64
	steps   [rows.Delete + 1]int64 // by what the script does
	idle    int64                  // updates that changed no value
	blocked [obstacles]int64
	// replaced counts the updates that are written as a delete and an insert.
	replaced int64
}

func (c *counts) add(more *counts) {
	c.changes, c.idle, c.replaced = c.changes+more.changes, c.idle+more.idle, c.replaced+more.replaced
	for i, n := range more.steps {
		c.steps[i] += n
	}
	for i, n := range more.blocked {
		c.blocked[i] += n
	}
}

func (c *counts) written() int64 {
	return c.steps[rows.Insert] + c.steps[rows.Update] + c.steps[rows.Delete]
}

// Reset implements [rows.Batch].
func (b *batch) Reset() {
	for _, p := range b.used {
		p.counts = counts{}
	}
	if len(b.plans) > maxPlans {
		clear(b.plans)
	}
	b.block, b.used, b.transactions, b.unknown = b.block[:0], b.used[:0], b.transactions[:0], rowtext.Tally{}
}

func (b *batch) planOf(t *rows.Table) *planned {
	if b.last == nil || b.last.source != t {
		if b.last = b.plans[t]; b.last == nil {
			p := newPlan(t, b.script.options.Terminal)
			b.last = &planned{plan: p, insertion: b.script.number(p.insert)}
			b.plans[t] = b.last
		}
	}
	if b.last.changes++; b.last.changes == 1 {
		b.used = append(b.used, b.last)
	}
	return b.last
}

var inverse = [...]rows.Op{rows.Insert: rows.Delete, rows.Update: rows.Update, rows.Delete: rows.Insert}

// Add implements [rows.Batch].
func (b *batch) Add(c *rows.Change) {
	if n := len(b.transactions); n == 0 || b.transactions[n-1].Commit != c.Transaction.Commit {
		b.transactions = append(b.transactions, c.Transaction)
	}
	p, s := b.planOf(c.Table), &b.step
	op, from, to := inverse[c.Op], &c.New, &c.Old
	if b.script.options.Forwards {
		op, from, to = c.Op, to, from
	}
	lacks := lack{obstacle: p.obstacle, reason: max(c.Old.Unknown, c.New.Unknown), column: -1}
	if lacks.reason == 0 && !p.described {
		lacks.reason = rows.NoSchema
	}
	if lacks.reason == 0 {
		s.prepare(p.plan, op, from, to)
		if op == rows.Update && len(s.set) == 0 {
			p.idle++
			return
		}
		lacks = s.lacks()
	}
	switch {
	case lacks.obstacle != noObstacle:
		p.blocked[lacks.obstacle]++
	case lacks.reason != 0:
		b.unknown.Count(c.Table, lacks.reason, lacks.column)
	default:
		b.addStep(p)
	}
}

func (b *batch) addStep(p *planned) {
	s, start := &b.step, len(b.block)
	p.steps[s.op]++
	if s.replacesRow() {
		p.replaced++
	}
	b.block = beginEntry(b.block)
	if s.op != rows.Insert {
		b.block = s.appendStatement(b.block)
		endEntry(b.block[start:], 0, 0)
		return
	}
	b.block = s.appendRow(b.block)
	keyAt := len(b.block)
	if s.skip {
		b.block = s.appendKey(b.block, s.to)
	}
	endEntry(b.block[start:], p.insertion, len(b.block)-keyAt)
}
