#include <cmath>
#include <optional>
#include <tuple>

#include <wick/apps/experiment/search/search.hpp>
#include <wick/apps/experiment/search/space.hpp>
#include <wick/apps/experiment/settings/scale.hpp>

namespace wick::apps::search {
namespace {

constexpr int most_barren_batches = 100;  // in a row, before a strategy counts as having run dry

class Search {
 public:
  Search(const Plan& plan, const TrainBatch& train, Findings& findings)
      : plan_(plan), train_(train), findings_(findings), candidates_(findings.candidates) {}

  void run() {
    for (const char* name : {"relu", "silu"}) {
      const Formula formula = Formula::stored(name);
      fingerprints_.insert(screen(formula).fingerprint);
      candidates_.push_back({name, formula.definition(), {}, *scale_of(formula)});
    }
    train_rung(0, with_leaders(0, 0));
    explore();
    if (survivors(0) > 0) {
      train_rung(1, with_leaders(survivors(0) / rung_ratio, 0));
      train_rung(2, with_leaders(full_run_count(), 1));
      train_finals();
    }
    findings_.finished = true;
  }

 private:
  std::optional<double> scale_of(const Formula& formula) const {
    return plan_.match_scale ? matching_scale(formula.text()) : 1;
  }

  // Short runs of what the strategy proposes, for as long as the later stages stay affordable.
  void explore() {
    const auto strategy = make_strategy(plan_.strategy, Space(plan_.units), plan_.seed);
    for (int barren = 0; barren < most_barren_batches;) {
      if (!can_afford(1)) return;
      const size_t known = candidates_.size();
      const std::vector<Choices> batch = strategy->propose(proposals_per_batch);
      std::vector<std::optional<size_t>> places(batch.size());
      for (size_t i = 0; i < batch.size(); ++i) places[i] = admit(batch[i]);
      if (!train_newcomers(known)) return;
      barren = candidates_.size() == known ? barren + 1 : 0;

      // The strategy hears of short runs only, as all of those are alike. A failure scores 0, and
      // so does a repeat, or a strategy would learn to propose its best function for ever.
      std::vector<double> scores(batch.size());
      for (size_t i = 0; i < batch.size(); ++i) {
        if (!places[i]) continue;
        const Outcome& outcome = candidates_[*places[i]].rungs[0];
        if (outcome.diverged()) continue;
        // A strategy needs scores from 0 to 1, with the best the highest.
        const bool suits = plan_.metric.is_share() && plan_.metric.higher_is_better;
        scores[i] =
            suits ? outcome.score : 1 / (1 + std::exp(-plan_.metric.sign() * outcome.score));
      }
      strategy->learn(batch, scores);
    }
    findings_.ran_dry = true;
  }

  // The function's place among the candidates, or nothing if it is not worth training.
  std::optional<size_t> admit(const Choices& choices) {
    using enum Screening::Kind;
    const auto [formula, components] = decode(choices);
    const auto [kind, fingerprint] = screen(formula);
    if (kind == constant) ++findings_.constant;
    if (kind == linear) ++findings_.linear;
    const std::optional<double> scale = kind == trainable ? scale_of(formula) : 1;
    if (kind == not_finite || !scale) ++findings_.not_finite;
    if (kind != trainable || !scale) return std::nullopt;

    if (!fingerprints_.insert(fingerprint).second) {
      ++findings_.repeated;
      return std::nullopt;
    }
    const size_t place = candidates_.size();
    candidates_.push_back({"f" + std::to_string(place - baseline_count + 1), formula.definition(),
                           components, *scale});
    return place;
  }

  // Gives the candidates from `next` on their short runs, or drops those that it cannot afford and
  // returns false. One that diverges early leaves room for another.
  bool train_newcomers(size_t next) {
    while (next < candidates_.size()) {
      std::vector<size_t> places;
      while (next < candidates_.size() && can_afford(std::ssize(places) + 1)) {
        places.push_back(next++);
      }
      if (places.empty()) {
        candidates_.resize(next);
        return false;
      }
      train_rung(0, places);
    }
    return true;
  }

  // Whether this many more short runs fit, with the longer ones that they would lead to.
  bool can_afford(int64_t newcomers) const {
    const int64_t medium = (survivors(0) + newcomers) / rung_ratio;
    const int64_t full = medium / rung_ratio;
    const int64_t steps = findings_.spent_steps + newcomers * plan_.steps(0) +
                          medium * plan_.steps(1) + full * plan_.steps(2);
    if (!within_budget(steps)) return false;
    if (plan_.minutes == 0) return true;

    const int64_t baselines = baseline_count;
    const double finals =
        static_cast<double>(plan_.final_seeds) * expected_seconds(plan_.finalists + baselines, 2);
    const double explored = findings_.seconds + expected_seconds(newcomers, 0);
    const double ended = explored + expected_seconds(medium + baselines, 1) +
                         expected_seconds(full + baselines, 2) + finals;
    if (ended <= 60 * plan_.minutes) return true;
    // Where time is too short for the finals, a few candidates still give something to report.
    return survivors(0) + newcomers <= proposals_per_batch && explored <= 60 * plan_.minutes / 2;
  }

  // A quarter of the medium runs, rounded up if what is left of the budget pays for it.
  int64_t full_run_count() const {
    const int64_t rounded_up = (survivors(1) + rung_ratio - 1) / rung_ratio;
    const bool fits = within_budget(findings_.spent_steps + rounded_up * plan_.full_steps);
    return fits && plan_.minutes == 0 ? rounded_up : survivors(1) / rung_ratio;
  }

  bool within_budget(int64_t steps) const {
    const double runs = static_cast<double>(steps) / static_cast<double>(plan_.full_steps);
    return plan_.budget == 0 || runs <= static_cast<double>(plan_.budget);
  }

  // At the pace so far, and a tenth more, since finals have more images to score. Ranks train a
  // batch in rounds.
  double expected_seconds(int64_t trials, size_t rung) const {
    const double per_step = train_seconds_ / static_cast<double>(trained_steps_);
    const double per_trial =
        std::max(rank_seconds_ - train_seconds_, 0.0) / static_cast<double>(trials_);
    const int64_t rounds = (trials + ranks_ - 1) / ranks_;
    return 1.1 * static_cast<double>(rounds) *
           (per_trial + per_step * static_cast<double>(plan_.steps(rung)));
  }

  // Whether its last run was on this rung or above, and did not diverge.
  static bool survived(const Candidate& candidate, size_t rung) {
    return candidate.rungs.size() > rung && !candidate.rungs.back().diverged();
  }

  int64_t survivors(size_t rung) const {
    return std::count_if(candidates_.begin() + baseline_count, candidates_.end(),
                         [&](const Candidate& candidate) { return survived(candidate, rung); });
  }

  // The baselines, and the best `count` of those that survived `rung`.
  std::vector<size_t> with_leaders(int64_t count, size_t rung) const {
    std::vector<size_t> places{0, 1};
    for (const size_t place : findings_.ranking(plan_.metric)) {
      if (place < baseline_count || !survived(candidates_[place], rung)) continue;
      if (count-- > 0) places.push_back(place);
    }
    return places;
  }

  void train_rung(size_t rung, const std::vector<size_t>& places) {
    const int64_t steps = plan_.steps(rung);
    ranks_ = 1;
    train_(trials_of(places, {.formula = "", .seed = plan_.seed, .steps = steps}),
           [&](size_t i, const Outcome& outcome) {
             candidates_[places[i]].rungs.push_back(outcome);
             if (places[i] >= baseline_count) findings_.spent_steps += steps_taken(outcome, steps);
             findings_.seconds += outcome.elapsed_seconds;
             train_seconds_ += outcome.train_seconds;
             trained_steps_ += steps_taken(outcome, steps);
             ++trials_;
             ranks_ = std::max(ranks_, outcome.ranks);
             const int64_t busy = std::min<int64_t>(outcome.ranks, std::ssize(places));
             rank_seconds_ += outcome.elapsed_seconds * static_cast<double>(busy);
           });
  }

  // Seed by seed, so that finals which are cut short still compare like with like.
  void train_finals() {
    findings_.finalists = with_leaders(plan_.finalists, 0);
    const std::vector<size_t>& places = findings_.finalists;
    for (int64_t seed = plan_.seed + 1; seed <= plan_.seed + plan_.final_seeds; ++seed) {
      train_(trials_of(places, {"", seed, plan_.full_steps, true}),
             [&](size_t i, const Outcome& outcome) {
               candidates_[places[i]].finals.push_back(outcome);
               findings_.seconds += outcome.elapsed_seconds;
             });
    }
  }

  // The same trial for each of these candidates.
  std::vector<Trial> trials_of(const std::vector<size_t>& places, const Trial& shared) const {
    std::vector<Trial> trials(places.size(), shared);
    for (size_t i = 0; i < places.size(); ++i)
      trials[i].formula = scaled(candidates_[places[i]].formula, candidates_[places[i]].scale);
    return trials;
  }

  const Plan& plan_;
  const TrainBatch& train_;
  Findings& findings_;
  std::vector<Candidate>& candidates_;
  std::set<std::string> fingerprints_;

  // Totals over the rungs, which give the pace.
  int64_t trials_ = 0;
  int64_t trained_steps_ = 0;
  double train_seconds_ = 0;
  double rank_seconds_ = 0;  // on the clock, times the ranks that had work
  int64_t ranks_ = 1;        // of the last batch
};

}  // namespace

std::vector<size_t> Findings::ranking(const Metric& metric) const {
  std::vector<size_t> places;
  for (size_t place = 0; place < candidates.size(); ++place) {
    if (!candidates[place].rungs.empty()) places.push_back(place);
  }
  // The loss settles a tie, and after it the earlier candidate wins.
  const auto merit = [&](size_t place) {
    const std::vector<Outcome>& rungs = candidates[place].rungs;
    if (rungs.back().diverged()) return std::tuple(size_t{0}, 0.0, 0.0, ~place);
    return std::tuple(rungs.size(), metric.sign() * rungs.back().score, -rungs.back().loss, ~place);
  };
  std::ranges::sort(places, [&](size_t a, size_t b) { return merit(a) > merit(b); });
  return places;
}

void run_search(const Plan& plan, const TrainBatch& train, Findings& findings) {
  Search(plan, train, findings).run();
}

}  // namespace wick::apps::search
