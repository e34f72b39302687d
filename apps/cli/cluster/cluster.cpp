#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <random>
#include <thread>

#include <wick/apps/cli/cluster/cluster.hpp>
#include <wick/apps/cli/cluster/ranks.hpp>
#include <wick/apps/cli/terminal.hpp>
#include <wick/apps/experiment/runner.hpp>
#include <wick/core/gpu.hpp>
#include <wick/core/require.hpp>
#include <wick/core/support/files.hpp>

// leader → rank    welcome          job                  job  …      goodbye
// rank → leader             ready        news … ready         …               goodbye
//
// An error takes the place of a "ready", and the leader's goodbye may come at any time.

namespace wick::apps {

namespace fs = std::filesystem;

namespace {

using Kind = Message::Kind;

// The leader has said goodbye.
struct Dismissed : std::exception {};

// A rank's notes go to the leader, and it shows no progress of its own.
class RankListener final : public Listener {
 public:
  explicit RankListener(Messages& messages) : messages_(messages) {}
  void note(const std::string& line) override { messages_.send({Kind::note, 0, line}); }
  void stop_if_asked() override { terminal().stop_if_asked(); }

 private:
  Messages& messages_;
};

bool has_chosen_threads(const Command& command) {
  return command.given("--threads") || std::getenv("OMP_NUM_THREADS") != nullptr;
}

// Loads a rank's inputs, and checks that it can do its part.
Inputs load_as_rank(const Json& welcome, Device device, const Cluster::Roles& roles) {
  const fs::path token = welcome.at("token").get<std::string>();
  require(fs::exists(token),
          "it does not see the folder {} that rank 0 writes to, on {}.\nRanks must share a file "
          "system: choose an --out that is the same folder for all of them.",
          token.parent_path().string(), welcome.at("host").get<std::string>());
  try {
    if (!device.is_cpu()) gpu_name(device);
  } catch (const Error& error) {
    fail("{}\nEach rank needs a GPU of its own: start fewer on this host.", error.what());
  }
  Listener silent;  // the leader has said the same while it loaded
  Inputs inputs = roles.load(silent);
  require(json_text(inputs.recipe) == json_text(welcome.at("recipe")),
          "its data or its settings differ from those of rank 0.\nEvery rank needs the same "
          "command and the same files.");
  return inputs;
}

}  // namespace

void lead_alone(const Command& command, const std::function<void(Runner&)>& lead,
                const std::string& host) {
  Jobs jobs({command.jobs(), has_chosen_threads(command), host});
  lead(jobs);
}

void Cluster::run(Command& command, const Roles& roles) {
  Cluster cluster;
  cluster.messages_ = Messages::connect();
  if (!cluster.messages_) return lead_alone(command, roles.lead);

  cluster.place_ = cluster.messages_->place();
  divide_cores(*cluster.messages_, has_chosen_threads(command));
  command.set_device(
      divide_gpus(*cluster.messages_, command.asked_device(), command.chose_device()));
  if (cluster.place_.index > 0) return cluster.follow(command.device(), roles);
  cluster.lead([&](Runner& ranks) {
    require(command.jobs() <= 1,
            "each rank trains one run at a time. Start more, in place of --jobs.");
    roles.lead(ranks);
  });
}

// It sleeps between looks, and for longer as the wait goes on.
Message Cluster::wait_for_message() {
  using std::chrono::milliseconds;
  for (milliseconds pause(1);; pause = std::min(pause + milliseconds(1), milliseconds(25))) {
    if (std::optional<Message> message = messages_->receive()) return *message;
    terminal().stop_if_asked();
    std::this_thread::sleep_for(pause);
  }
}

void Cluster::tick() {
  while (const std::optional<Message> message = messages_->receive()) {
    if (place_.index > 0) throw Dismissed();  // a busy rank is sent nothing else
    handle(*message);
  }
}

void Cluster::send(const Json& news) {
  if (place_.index == 0) return on_message_(job_of_rank_[0], 0, news);
  messages_->send({Kind::news, 0, json_text(news)});
}

// The leader

void Cluster::lead(const std::function<void(Runner&)>& work) {
  job_of_rank_.resize(workers());
  std::exception_ptr error;
  try {
    work(*this);
  } catch (const Stopped&) {
    throw;  // without goodbyes, as a rank may be dead
  } catch (...) {
    error = std::current_exception();
  }
  for (int rank = 1; rank < workers(); ++rank) messages_->send({Kind::goodbye, rank});
  for (int left = workers() - 1; left > 0;) {
    if (wait_for_message().kind == Kind::goodbye) --left;
  }
  messages_->close();
  if (error) std::rethrow_exception(error);
}

void Cluster::join(const fs::path& folder, const RunSettings& recipe) {
  // A folder of the same name on another disk would lack this file. Named so, it is cleared away
  // with half-written files if the leader ends first.
  const fs::path token = folder / fmt::format(".wick-ranks{}.partial", std::random_device()());
  write_file(token, "");
  const Json welcome =
      Json::object({{"token", token.string()}, {"host", host_name()}, {"recipe", recipe}});
  for (int rank = 1; rank < workers(); ++rank)
    messages_->send({Kind::welcome, rank, json_text(welcome)});
  while (std::ssize(free_ranks_) < workers() - 1) handle(wait_for_message());
  fs::remove(token);
}

void Cluster::share(const std::vector<Json>& jobs, const Work& work, const OnMessage& on_message) {
  jobs_ = jobs;
  on_message_ = on_message;
  for (next_job_ = 0; next_job_ < jobs_.size();) {
    job_of_rank_[0] = next_job_++;
    hand_out();
    work(job_of_rank_[0]);
    tick();
  }
  while (std::ssize(free_ranks_) < workers() - 1) handle(wait_for_message());
}

void Cluster::hand_out() {
  for (; next_job_ < jobs_.size() && !free_ranks_.empty(); free_ranks_.pop_back()) {
    const int rank = free_ranks_.back();
    job_of_rank_[rank] = next_job_;
    messages_->send({Kind::job, rank, json_text(jobs_[next_job_++])});
  }
}

void Cluster::handle(const Message& message) {
  const auto& [kind, rank, text] = message;
  if (kind == Kind::input_error) fail("{}", text);
  if (kind == Kind::failure) throw std::runtime_error(text);
  if (kind == Kind::note) note(fmt::format("rank {}: {}", rank, text));
  if (kind == Kind::news) on_message_(job_of_rank_[rank], rank, parse_json(text));
  if (kind == Kind::ready) {
    free_ranks_.push_back(rank);
    hand_out();
  }
}

// The other ranks

void Cluster::follow(Device device, const Roles& roles) {
  const auto report = [&](Kind kind, const std::exception& error) {
    messages_->send(
        {kind, 0, fmt::format("rank {}, on {}: {}", place_.index, host_name(), error.what())});
    while (wait_for_message().kind != Kind::goodbye) continue;
  };
  try {
    const Inputs inputs = load_as_rank(parse_json(next_order().text), device, roles);
    RankListener listener(*messages_);
    const StopOnSignal stop_on_signal;
    while (true) {
      messages_->send({Kind::ready, 0});
      roles.work(parse_json(next_order().text), inputs, *this, listener);
    }
  } catch (const Dismissed&) {  // NOLINT(bugprone-empty-catch): this is how a rank's work ends
  } catch (const Stopped& stopped) {
    std::raise(stopped.signal);  // the leader speaks for all
  } catch (const Error& error) {
    report(Kind::input_error, error);
  } catch (const std::exception& error) {
    report(Kind::failure, error);
  }
  messages_->send({Kind::goodbye, 0});
  messages_->close();
}

Message Cluster::next_order() {
  Message message = wait_for_message();
  if (message.kind == Kind::goodbye) throw Dismissed();
  return message;
}

}  // namespace wick::apps
