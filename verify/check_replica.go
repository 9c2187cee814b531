package verify

import (
	"slices"
	"strings"
)

// followerName is that of the server whose evidence is in ReplicaDir.
func (t *trial) followerName() string {
	if t.Conditions.Failover {
		return "the old source"
	}
	return "the replica"
}

// recoveredFollower gives that server if it lost power, and so answers for its own recovery.
func (t *trial) recoveredFollower() Replica {
	if t.Recovered.Replica == nil || !t.Conditions.MustFollow() {
		return Replica{}
	}
	return *t.Recovered.Replica
}

func replicaAhead(t *trial, c *findingBuilder) {
	replica := t.Recovered.Replica
	if replica == nil || t.Conditions.Failover {
		return
	}
	c.lose(t.table.lacks(replica.Table.present()), "on the replica but not in the source's table")
	// What the source has in its table but no longer in its log is lost to
	// replication all the same: the replica stands past the end of the log.
	c.lose(replica.Table.present().intersect(t.unlogged()), "on the replica but not in the source's binlog")
	if len(c.details) > 0 && replica.Reconnect != nil {
		c.addDetails(0, replica.Reconnect.String())
	}
}

func replicaStuck(t *trial, c *findingBuilder) {
	if p := t.Recovered.Promotion; p != nil && p.Stopped {
		c.addDetails(1, "in its promotion the replica "+p.stop())
	}
	if r := t.recoveredFollower().Reconnect; r != nil && r.Stopped {
		c.addDetails(1, t.followerName()+" "+r.stop())
		c.log = t.Recovered.Replica.Log
	}
}

func replicaDiffers(t *trial, c *findingBuilder) {
	both := t.recoveredFollower().CaughtUp
	if both == nil || !both.Source.Complete || !both.Replica.Complete {
		return
	}
	replica, source, name := &both.Replica.Record, &both.Source.Record, t.followerName()
	c.add(union(replica.uncommitted(source.committed()), replica.lacks(source.Prepared)),
		"not on "+name+", which says that it has caught up")
	c.add(union(source.uncommitted(replica.committed()), source.lacks(replica.Prepared)), "only on "+name)
	flawed := func(r *Record) Set { return union(r.Partial, r.Wrong, r.Twice) }
	c.add(union(flawed(replica).minus(flawed(source)), flawed(source).minus(flawed(replica))).
		intersect(replica.committed()).intersect(source.committed()), "with other content on "+name)
	for _, d := range replica.Defects {
		same := func(other Defect) bool { return other.Finding == d.Finding && other.Count == d.Count }
		if d.Finding != TableCorrupt && !slices.ContainsFunc(source.Defects, same) {
			c.addDetails(d.Count, "on "+name+", "+d.String())
		}
	}
	if len(both.Tables) > 0 {
		c.addDetails(len(both.Tables), strings.Join(both.Tables, ", ")+" on "+name+" and on its source differ")
	}
}

func errantTransaction(t *trial, c *findingBuilder) {
	old := t.recoveredFollower()
	if !t.Conditions.Rejoin {
		return
	}
	c.add(t.table.lacks(old.Table.present()), "on the old source but not on the new one")
	switch r := old.Reconnect; {
	case len(c.details) == 0 || r == nil:
	case r.Stopped:
		c.addDetails(0, "as a replica it then stopped")
	case r.Running():
		c.addDetails(0, "as a replica it carried on without an error")
	}
}

// followerDamage adds the corrupt tables of a follower that lost power, and those that its
// source showed only when it was written to.
func (t *trial) followerDamage(c *findingBuilder) {
	follower := t.recoveredFollower()
	records := []Record{follower.Table.Record}
	if both := follower.CaughtUp; both != nil {
		records = append(records, both.Replica.Record)
		_, shown := t.table.Corruption()
		if d, corrupt := both.Source.Corruption(); corrupt && !shown {
			c.addDetails(d.Count, "once it was written to again, "+d.String())
		}
	}
	for _, r := range records {
		if d, corrupt := r.Corruption(); corrupt {
			c.addDetails(d.Count, "on "+t.followerName()+", "+d.String())
			return
		}
	}
}

// Corruption gives the first defect that is a corrupt table.
func (r *Record) Corruption() (d Defect, found bool) {
	if i := slices.IndexFunc(r.Defects, func(d Defect) bool { return d.Finding == TableCorrupt }); i >= 0 {
		return r.Defects[i], true
	}
	return d, false
}

// unreadReplica says what keeps the evidence of a replica from holding.
func (t *trial) unreadReplica() (reasons []string) {
	c, r, name := t.Conditions, t.Recovered.Replica, t.followerName()
	if p := t.Recovered.Promotion; c.Failover && p == nil {
		reasons = append(reasons, "a failover was asked for, but there is no evidence of one")
	} else if p != nil && p.Unsure != "" {
		reasons = append(reasons, p.Unsure)
	}
	switch {
	case r == nil && (c.Replica || c.MustFollow()):
		return append(reasons, "a replica was asked for, but there is no evidence of one")
	case r == nil, r.Down != nil && c.MustFollow():
		return reasons
	}
	reasons = append(reasons, r.Table.shortfall(name)...)
	if r.Reconnect != nil && r.Reconnect.Unsure != "" {
		reasons = append(reasons, r.Reconnect.Unsure)
	}
	switch {
	case c.MustFollow() && r.CaughtUp != nil:
		return slices.Concat(reasons, r.CaughtUp.Replica.shortfall(name), r.CaughtUp.Source.shortfall("its source"))
	case c.MustFollow() && r.Reconnect != nil && r.Reconnect.Running():
		return append(reasons, "there is no evidence of what "+name+" held once it had caught up")
	case c.MustFollow():
		return reasons
	}
	if r.Table.Complete && len(r.Table.present().of(t.Cut)) == 0 {
		reasons = append(reasons, "the replica has nothing of this load, so it could not have been ahead")
	}
	if len(r.Table.Defects)+len(r.Table.Partial)+len(r.Table.Wrong)+len(r.Table.Twice) > 0 {
		reasons = append(reasons, "the replica's own tables are not as the workload leaves them")
	}
	var ahead findingBuilder
	if replicaAhead(t, &ahead); len(ahead.details) == 0 && r.Reconnect != nil && r.Reconnect.Stopped {
		reasons = append(reasons, r.Reconnect.String())
	}
	return reasons
}

// promotionLoss is the acknowledged commits that the replica lacked on its own, or nil if that is not known.
func (t *trial) promotionLoss() *Loss {
	replica := &t.table
	if !t.Conditions.Failover {
		if t.Recovered.Replica == nil {
			return nil
		}
		replica = &t.Recovered.Replica.Table.Record
	}
	if !replica.Complete {
		return nil
	}
	acked := t.acked
	if t.Conditions.Target == TargetReplica && t.Ledger != nil { // the source goes on after the cut
		acked = acked.intersect(t.Ledger.answeredBefore(t.Instant.Order))
	}
	return new(t.loss(replica.uncommitted(acked)))
}
