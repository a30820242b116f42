package experiment

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/starling-learn/starling/internal/numeric/flat"
	"github.com/starling-learn/starling/internal/numeric/rng"
)

// scheduleKind says which faults a schedule has, and so what may be expected of it.
type scheduleKind string

const (
	// exactFaults are kills of all machines at once, and stops. They must not change the result.
	exactFaults scheduleKind = "whole-cluster kills and stops"
	// minorityFaults cut off or freeze a minority for less than the patience, or let it start late under a quorum.
	// They must not cost the majority a round.
	minorityFaults scheduleKind = "a minority is away"
	mixedFaults    scheduleKind = "mixed faults"
)

// schedule is a setup, and what befalls it.
type schedule struct {
	setup
	seed     int64
	kind     scheduleKind
	minority []int // of minorityFaults
	steps    []step
}

// step is a fault, or the recovery from one. It does nothing to a machine that is in no state for it.
type step struct {
	// The step waits until some node sends a frame of this round or a later one, and then for the delay.
	round int
	delay time.Duration

	action   action
	machines []int
	others   []int // the far end of a cut
}

type action string

const (
	doStart   action = "start"
	doKill    action = "kill"
	doStop    action = "stop"
	doStopRun action = "stop the run, and wait for its end, on"
	doFreeze  action = "freeze"
	doThaw    action = "thaw"
	doCut     action = "cut"
	doCutOut  action = "cut the way out of"
	doCutIn   action = "cut the way into"
	doHeal    action = "heal"
	// These kill the machine first. The first two are for its first node only.
	doDamage          action = "damage the newest checkpoint on"
	doLoseCheckpoints action = "remove a node's checkpoints on"
	doEmpty           action = "empty the folder of"
	doRetire          action = "give up for good"
)

func (s step) String() string {
	if s.round > 0 {
		return fmt.Sprintf("%v into round %d, %s", s.delay, s.round+1, s.what())
	}
	return fmt.Sprintf("%v later, %s", s.delay, s.what())
}

func (s step) what() string {
	if s.others != nil {
		return fmt.Sprintf("%s %v against %v", s.action, s.machines, s.others)
	}
	return fmt.Sprintf("%s %v", s.action, s.machines)
}

// scheduler draws a schedule.
type scheduler struct {
	schedule
	*rand.Rand
	all []int
	// round is the last that a step waits for.
	round int
}

func newSchedule(seed int64) schedule {
	s := &scheduler{Rand: rng.New(seed, "schedule")}
	s.seed = seed
	s.algorithm = algorithms[s.IntN(len(algorithms))]
	if *ownAlgorithm != "" {
		s.algorithm = *ownAlgorithm
	}
	s.all = flat.Indices(3 + s.IntN(3))
	for range s.all {
		s.shares = append(s.shares, 1+s.IntN(2))
	}
	if s.federated() && s.IntN(3) == 0 {
		s.shares[0] = 0 // the coordinator has a machine to itself
	}
	s.checkpointEvery = []int{0, 1, 4, 4, 7}[s.IntN(5)]
	s.sharedFolder = s.IntN(2) == 0

	if seed >= firstQuorumSeed {
		s.drawQuorum()
		return s.schedule
	}
	s.add(s.startInTurn()...)
	switch seed % 8 {
	case 0, 4:
		s.drawExact()
	case 1, 5:
		s.drawMinority()
	case 7:
		s.drawStopDuringFault()
	default:
		s.drawMixed()
	}
	return s.schedule
}

func (s *scheduler) add(steps ...step) { s.steps = append(s.steps, steps...) }

// upTo draws a delay whose every order of magnitude is as likely, since races hide at all scales.
func (s *scheduler) upTo(longest time.Duration) time.Duration {
	const shortest = 5 * time.Millisecond
	delay := float64(shortest) * math.Pow(float64(longest/shortest), s.Float64())
	return time.Duration(delay).Round(time.Millisecond)
}

// lasting draws how long a fault lasts: as often on the scale of timeouts as on any other.
func (s *scheduler) lasting(longest time.Duration) time.Duration {
	if s.IntN(3) == 0 {
		return s.upTo(longest)
	}
	return time.Duration(s.Int64N(int64(longest))).Round(time.Millisecond)
}

// fault times a step. Most fall in some round, often the last, and the rest soon after the step before.
func (s *scheduler) fault(a action, machines ...int) step {
	if s.IntN(4) == 0 {
		return step{delay: s.upTo(2 * simulatedTimeout), action: a, machines: machines}
	}
	s.round = min(s.round+1+s.IntN(simulatedRounds/3), simulatedRounds-1)
	if s.IntN(8) == 0 {
		s.round = simulatedRounds - 1
	}
	return step{round: s.round, delay: s.upTo(3 * time.Second), action: a, machines: machines}
}

// startInTurn starts every machine, in any order.
func (s *scheduler) startInTurn() (steps []step) {
	for _, machine := range s.Perm(len(s.all)) {
		steps = append(steps, step{delay: s.upTo(time.Second), action: doStart, machines: []int{machine}})
	}
	return steps
}

func (s *scheduler) anyMachine() int { return s.IntN(len(s.all)) }

// some draws that many machines, and returns the rest too.
func (s *scheduler) some(count int) (some, rest []int) {
	order := s.Perm(len(s.all))
	return slices.Sorted(slices.Values(order[:count])), slices.Sorted(slices.Values(order[count:]))
}

func (s *scheduler) anyCut() action { return []action{doCut, doCut, doCutOut, doCutIn}[s.IntN(4)] }

func (s *scheduler) drawExact() {
	s.kind = exactFaults
	for range 1 + s.IntN(4) {
		switch s.IntN(5) {
		case 0, 1:
			s.add(s.fault(doStopRun, s.anyMachine()))
		case 2: // as a launcher does
			s.add(s.fault(doStop, s.all...), step{delay: s.upTo(5 * time.Second), action: doKill, machines: s.all})
		default:
			s.add(s.fault(doKill, s.all...))
		}
		s.add(s.startInTurn()...)
	}
}

func (s *scheduler) drawMinority() {
	s.kind = minorityFaults
	var majority []int
	s.minority, majority = s.some(1 + s.IntN(len(s.all)/2))
	if len(s.minority) == len(majority) && s.minority[0] == 0 {
		s.minority, majority = majority, s.minority // in a tie, the half with machine 0 is the majority
	}
	s.round = 1
	for range 1 + s.IntN(2) {
		away := s.fault(doFreeze, s.minority...)
		away.round = s.round // all machines have joined by then
		// The two absences may follow each other so closely that they count as one.
		back := step{delay: s.lasting(simulatedPatience/2 - simulatedTimeout), action: doThaw, machines: s.minority}
		if s.IntN(3) > 0 {
			away.action = s.anyCut()
			away.others = majority
			back.action = doHeal
			back.others = majority
		}
		s.add(away, back)
	}
}

// drawMixed lets faults overlap: a recovery may be put off until after later faults.
func (s *scheduler) drawMixed() {
	s.kind = mixedFaults
	s.abortOnLoss = s.IntN(10) == 0
	var recoveries [][]step
	for range 1 + s.IntN(5) {
		fault, recovery := s.anyFault()
		s.add(fault...)
		recovery[0].delay = s.lasting(4 * simulatedTimeout)
		if s.IntN(10) == 0 {
			recovery[0].delay += simulatedPatience
		}
		recoveries = append(recoveries, recovery)
		for len(recoveries) > 0 && s.IntN(3) > 0 {
			i := s.IntN(len(recoveries))
			s.add(recoveries[i]...)
			recoveries = slices.Delete(recoveries, i, i+1)
		}
	}
	s.add(slices.Concat(recoveries...)...)
}

// drawStopDuringFault stops machines while some are out of reach, and keeps it so for longer than a stop may take.
func (s *scheduler) drawStopDuringFault() {
	s.kind = mixedFaults
	away, rest := s.some(1 + s.IntN(2))
	fault, recovery := s.cutAndHeal(away, rest)
	switch s.IntN(4) {
	case 0:
		fault = []step{s.fault(doFreeze, away...)}
		recovery = []step{{action: doThaw, machines: away}}
	case 1:
		fault = []step{s.fault(doKill, away...)}
	}
	stop := step{delay: s.lasting(3 * simulatedTimeout), action: doStop, machines: []int{away[0], rest[0]}}
	recovery[0].delay = stopLimit + simulatedTimeout
	s.add(slices.Concat(fault, []step{stop}, recovery, s.startInTurn())...)
}

// firstQuorumSeed is where the seeds of the schedules with a quorum begin.
const firstQuorumSeed = 1_000_000

// drawQuorum starts some machines late. Half of its schedules have no other fault.
func (s *scheduler) drawQuorum() {
	s.alwaysResume = s.IntN(2) == 0
	switch s.seed % 4 {
	case 0, 1:
		s.kind = minorityFaults
		s.abortOnLoss = s.IntN(2) == 0
		s.drawLateStarts(1 + s.IntN(len(s.all)-1))
	case 2:
		s.drawLateStarts(len(s.all)/2 + 1)
		s.drawMixed()
	default:
		s.drawTwoDeciders()
	}
}

func (s *scheduler) drawLateStarts(quorum int) {
	s.quorum = quorum
	late, starters := s.some(1 + s.IntN(len(s.all)-quorum))
	if s.federated() && late[0] == 0 { // nothing starts without the coordinator
		late[0], starters[0] = starters[0], late[0]
	}
	if s.shares[0] == 0 && len(starters) == 1 { // nor without a client
		starters = append(starters, late[0])
		late = late[1:]
	}
	s.minority = late
	for _, machine := range starters {
		s.add(step{delay: s.upTo(500 * time.Millisecond), action: doStart, machines: []int{machine}})
	}
	const grace = 3 * time.Second
	for i, machine := range late {
		start := s.fault(doStart, machine)
		if i == 0 && start.round == 0 { // it comes just as the others decide, or connect
			start.delay = grace - 500*time.Millisecond + s.lasting(2*time.Second)
		}
		s.add(start)
	}
}

// drawTwoDeciders starts all machines while the lowest two cannot reach each other, so that both see a quorum.
func (s *scheduler) drawTwoDeciders() {
	s.kind = mixedFaults
	s.quorum = 2 + s.IntN(len(s.all)-2)
	others := []int{1}
	if s.IntN(3) == 0 {
		others = s.all[1:]
	}
	s.add(step{action: s.anyCut(), machines: []int{0}, others: others})
	s.add(s.startInTurn()...)
	s.add(step{delay: 3*time.Second + s.lasting(4*simulatedTimeout), action: doHeal, machines: []int{0}, others: others})
}

func (s *scheduler) anyFault() (fault, recovery []step) {
	one, rest := s.some(1)
	restart := []step{{action: doStart, machines: one}}
	loss := []action{doDamage, doLoseCheckpoints, doEmpty}[s.IntN(3)]
	switch s.IntN(12) {
	case 0:
		return []step{s.fault(doKill, one...)}, restart
	case 1:
		return []step{s.fault(doKill, 0)}, []step{{action: doStart, machines: []int{0}}}
	case 2:
		return []step{s.fault(doKill, s.all...)}, s.startInTurn()
	case 3: // a machine without power refuses nothing
		cut := s.fault(doCut, one...)
		cut.others = rest
		heal := step{action: doHeal, machines: one, others: rest}
		return []step{cut, {action: doKill, machines: one}}, []step{heal, restart[0]}
	case 4:
		frozen, _ := s.some(1 + s.IntN(2))
		return []step{s.fault(doFreeze, frozen...)}, []step{{action: doThaw, machines: frozen}}
	case 5:
		return s.cutAndHeal(s.some(1 + s.IntN(2)))
	case 6: // both ends still reach the other machines
		pair, _ := s.some(2)
		return s.cutAndHeal(pair[:1], pair[1:])
	case 7:
		return []step{s.fault(doStop, one...)}, s.startInTurn()
	case 8:
		return []step{s.fault(loss, one...)}, restart
	case 9, 10:
		end := s.fault([]action{doKill, doStopRun}[s.IntN(2)], s.all...)
		return []step{end, {action: loss, machines: one}}, s.startInTurn()
	default:
		if s.federated() {
			one[0] = max(one[0], 1) // nothing goes on without the coordinator
		}
		retire := s.fault(doRetire, one...)
		stop := step{delay: s.lasting(3 * simulatedTimeout), action: doStopRun, machines: s.all}
		return []step{retire, stop}, s.startInTurn()
	}
}

func (s *scheduler) cutAndHeal(machines, others []int) (fault, recovery []step) {
	cut := s.fault(s.anyCut(), machines...)
	cut.others = others
	return []step{cut}, []step{{action: doHeal, machines: machines, others: others}}
}
