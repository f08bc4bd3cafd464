package org.facequorum.client;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import org.facequorum.v1.Ballot;
import org.facequorum.v1.Candidate;
import org.facequorum.v1.Decision;
import org.facequorum.v1.Gate;
import org.facequorum.v1.GateKind;
import org.facequorum.v1.Layer;
import org.facequorum.v1.Liveness;
import org.facequorum.v1.Poll;
import org.facequorum.v1.Reason;
import org.facequorum.v1.Terms;
import org.facequorum.v1.Vote;
import org.facequorum.v1.VoteResponse;

/** Ballots to decisions, as docs/reference/merging.md specifies. */
public final class Merge {
  private static final int SHOWN = 5;
  private static final double CLEAR_LEAD = 0.3;

  private Merge() {}

  /** A decision for each poll of one picture. The gate is read only if the terms ask for the network. */
  public static List<Decision> decide(VoteResponse votes, Gate gate) {
    List<Decision> apart = new ArrayList<>();
    for (Poll poll : votes.getPollsList()) {
      apart.add(decideOne(poll, votes.getTerms(), gate));
    }
    List<Decision> decisions = new ArrayList<>(apart);
    for (int ours = 0; ours < apart.size(); ours++) {
      for (int theirs = 0; theirs < apart.size(); theirs++) {
        Candidate one = apart.get(ours).getPerson();
        Candidate other = apart.get(theirs).getPerson();
        boolean beaten = other.getScore() > one.getScore() || other.getScore() == one.getScore() && theirs < ours;
        if (apart.get(ours).hasPerson() && one.getPersonId().equals(other.getPersonId()) && beaten) {
          decisions.set(ours, withhold(apart.get(ours), Reason.REASON_NAME_TAKEN));
        }
      }
    }
    return decisions;
  }

  static Decision withhold(Decision decision, Reason reason) {
    return decision.toBuilder().clearPerson().setReason(reason).build();
  }

  private static Decision decideOne(Poll poll, Terms terms, Gate gate) {
    boolean vetoed = poll.getVetoValue() != 0; // by number, so that a reason newer than this code is still a veto
    int liveness = poll.getLivenessValue();
    Decision.Builder decision =
        Decision.newBuilder()
            .setDecisionId(poll.getDecisionId())
            .setBox(poll.getBox())
            .setReasonValue(vetoed ? poll.getVetoValue() : Reason.REASON_UNKNOWN_VALUE)
            .setThreshold((float) -Math.log10(terms.getFalseAlarmRate()))
            .setLivenessValue(liveness == 0 ? Liveness.LIVENESS_NOT_CHECKED_VALUE : liveness)
            .setExtrapolated(terms.getFalseAlarmRate() < terms.getLowestMeasuredRate())
            .addAllMissingExperts(terms.getMissingExpertsList());
    if (poll.getCandidatesCount() == 0) {
      return decision.build();
    }

    double[] gated = terms.getGate() == GateKind.GATE_KIND_NETWORK ? networkWeights(gate, poll) : null;
    double[] weights = new double[poll.getBallotsCount()];
    double allWeight = 0;
    for (int index = 0; index < weights.length; index++) {
      weights[index] = terms.getWeights(index) * (gated == null ? 1 : gated[index]);
      allWeight += weights[index];
    }
    List<Candidate> scored = new ArrayList<>();
    for (int place = 0; place < poll.getCandidatesCount(); place++) {
      double total = 0;
      for (int index = 0; index < weights.length; index++) {
        total += weights[index] * poll.getBallots(index).getScores(place);
      }
      float score = (float) ((total - terms.getLocation()) / terms.getDecade());
      scored.add(poll.getCandidates(place).toBuilder().setScore(score).build());
    }
    for (int index = 0; index < weights.length; index++) {
      Ballot ballot = poll.getBallots(index);
      decision.addVotes(
          Vote.newBuilder()
              .setExpert(ballot.getExpert())
              .setChoice(scored.get(ballot.getResult()))
              .setConfidence(ballot.getConfidence())
              .setWeight((float) (weights[index] / allWeight)));
    }

    List<Candidate> ranked = new ArrayList<>(scored);
    Collections.sort(ranked, (a, b) -> Float.compare(b.getScore(), a.getScore()));
    Candidate best = poll.hasClaim() ? scored.get(poll.getClaim()) : ranked.get(0);
    if (poll.hasClaim()) {
      decision.addCandidates(best);
    } else {
      decision.addAllCandidates(ranked.subList(0, Math.min(SHOWN, ranked.size())));
      if (best.getFalseAlarmRate() != 0) {
        decision.setThreshold((float) -Math.log10(best.getFalseAlarmRate()));
        decision.setExtrapolated(best.getFalseAlarmRate() < terms.getLowestMeasuredRate());
      }
    }
    if (vetoed || best.getScore() < decision.getThreshold()) {
      return decision.build();
    }
    ranked.remove(best);
    double rival = ranked.isEmpty() ? Double.NEGATIVE_INFINITY : ranked.get(0).getScore();
    if (rival < decision.getThreshold() || best.getScore() - rival >= CLEAR_LEAD) {
      decision.setReason(Reason.REASON_RECOGNISED).setPerson(best);
    } else if (rival - best.getScore() < CLEAR_LEAD) {
      decision.setReason(Reason.REASON_AMBIGUOUS);
    }
    return decision.build();
  }

  /** The gating network's weight for each ballot. */
  private static double[] networkWeights(Gate gate, Poll poll) {
    int conditions = poll.getConditionsCount();
    double[] inputs = new double[conditions + 3 * gate.getExpertsCount()];
    for (int index = 0; index < conditions; index++) {
      inputs[index] = Math.max(-3, Math.min(3, poll.getConditions(index)));
    }
    int[] seats = new int[poll.getBallotsCount()];
    for (int index = 0; index < seats.length; index++) {
      seats[index] = gate.getExpertsList().indexOf(poll.getBallots(index).getExpert());
      if (seats[index] >= 0) {
        List<Float> scores = new ArrayList<>(poll.getBallots(index).getScoresList());
        double best = Collections.max(scores);
        Collections.addAll(scores, 0f, 0f);
        Collections.sort(scores);
        int at = conditions + 3 * seats[index];
        inputs[at] = 1;
        inputs[at + 1] = Math.tanh(best / 3);
        inputs[at + 2] = Math.tanh(Math.max(best - scores.get(scores.size() - 2), 0) / 2);
      }
    }
    double[] hidden = layer(gate.getHidden(), inputs);
    for (int index = 0; index < hidden.length; index++) {
      hidden[index] = Math.tanh(hidden[index]);
    }
    double[] logs = layer(gate.getOutput(), hidden);

    double[] known = new double[seats.length];
    int count = 0;
    for (int seat : seats) {
      if (seat >= 0) {
        known[count++] = Math.exp(logs[seat]);
      }
    }
    Arrays.sort(known, 0, count);
    double median = count == 0 ? 1 : (known[(count - 1) / 2] + known[count / 2]) / 2;
    double[] weights = new double[seats.length];
    for (int index = 0; index < seats.length; index++) {
      weights[index] = seats[index] < 0 ? median : Math.exp(logs[seats[index]]);
    }
    return weights;
  }

  private static double[] layer(Layer layer, double[] inputs) {
    double[] outputs = new double[layer.getBiasesCount()];
    for (int to = 0; to < outputs.length; to++) {
      outputs[to] = layer.getBiases(to);
      for (int from = 0; from < inputs.length; from++) {
        outputs[to] += inputs[from] * layer.getWeights(from * outputs.length + to);
      }
    }
    return outputs;
  }
}
