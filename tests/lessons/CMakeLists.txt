set(lessons_folder ${PROJECT_SOURCE_DIR}/apps/lessons)

# An exercise as it is handed out must fail its check with `message`, which a crash does not count
# as. Outside CI somebody may be working on it, so any other verdict only skips the test.
option(WICK_EXERCISES_UNSOLVED "Fail the tests if an exercise is solved" OFF)
function(wick_add_unsolved_test name message)
  add_test(NAME ${name}_unsolved COMMAND ${ARGN})
  if(WICK_EXERCISES_UNSOLVED)
    set_tests_properties(${name}_unsolved PROPERTIES PASS_REGULAR_EXPRESSION "${message}")
  else()
    set_tests_properties(${name}_unsolved PROPERTIES PASS_REGULAR_EXPRESSION ": not solved yet"
                         SKIP_REGULAR_EXPRESSION ": (solved|it stopped)")
  endif()
endfunction()

get_directory_property(lessons DIRECTORY ${lessons_folder} BUILDSYSTEM_TARGETS)
foreach(lesson ${lessons})
  add_test(NAME ${lesson}_solution COMMAND ${lesson} --solution)
  wick_add_unsolved_test(${lesson} "Exercise: not solved yet" ${lesson})
endforeach()

wick_add_track(track_solution ${lessons_folder}/track/solutions)
set_target_properties(track_solution PROPERTIES EXPORT_COMPILE_COMMANDS OFF)  # linted as _train
set(stage 0)
foreach(first Tape::add broadcast_shape backward_order matmul initial_weights patches standardize)
  math(EXPR stage "${stage} + 1")
  add_test(NAME track${stage}_solution COMMAND track_solution ${stage})
  wick_add_unsolved_test(track${stage} "not solved yet.\n${first} is not written" track ${stage})
  set_tests_properties(track${stage}_solution track${stage}_unsolved PROPERTIES LABELS track)
endforeach()

# Typical mistakes are planted in a copy of the solutions. The environment's MISTAKE chooses one, so
# that a single program serves them all.
file(GLOB sources ${lessons_folder}/track/solutions/*.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
set(planted "#include <cstdlib>\n#include <string>
static const std::string mistake = std::getenv(\"MISTAKE\");\n#include \"../given.cpp\"\n")
foreach(source ${sources})
  file(READ ${source} text)
  string(APPEND planted "${text}")
endforeach()

# Runs the statement `wrong` in place of `right`. The check of `stage` must then say `message`.
function(wick_plant name stage message right wrong)
  string(REPLACE "${right};" "{ if (mistake == \"${name}\") { ${wrong}; } else { ${right}; } }"
         planted "${planted}")
  set(planted "${planted}" PARENT_SCOPE)
  add_test(NAME track${stage}_${name} COMMAND track_planted ${stage})
  set_tests_properties(track${stage}_${name} PROPERTIES LABELS track ENVIRONMENT MISTAKE=${name}
                       PASS_REGULAR_EXPRESSION "not solved yet.*${message}")
endfunction()

wick_plant(positions 1 "positions on the tape" "return push(value(a) + value(b), {{a, 1}, {b, 1}})"
           "return push(a + b, {{a, 1}, {b, 1}})")
wick_plant(own_factor 1 "is the other factor"
           "return push(value(a) * value(b), {{a, value(b)}, {b, value(a)}})"
           "return push(value(a) * value(b), {{a, value(a)}, {b, value(b)}})")
wick_plant(slope_of_input 1 "and not 1 − x²" "return push(y, {{x, 1 - y * y}})"
           "return push(y, {{x, 1 - value(x) * value(x)}})")
wick_plant(overwritten_on_tape 1 "overwritten instead of added"
           "entries[link.input].grad += link.slope * entries[i].grad"
           "entries[link.input].grad = link.slope * entries[i].grad")
wick_plant(last_copy 2 "not summed back" "y[source_index(i, x.shape, shape)] += x[i]"
           "y[source_index(i, x.shape, shape)] = x[i]")
wick_plant(overwritten 3 "overwritten instead of added"
           "total[i] += parts[k][i]" "total[i] = parts[k][i]")
wick_plant(breadth_first 3 "wrong order of traversal" "return {order.rbegin(), order.rend()}" [[
  seen = {result.get()};
  order = {result.get()};
  for (size_t i = 0; i < order.size(); ++i) {
    for (const Tensor& input : order[i]->inputs) {
      if (seen.insert(input.get()).second) order.push_back(input.get());
    }
  }
  return order]])
wick_plant(not_summed_back 3 "not summed back"
           "return Gradients{sum_to(dy, a->value.shape), sum_to(dy, b->value.shape)}"
           "return Gradients{dy, dy}")
wick_plant(sign_of_gradient 3 "sign of x decides" "dx[i] = x->value[i] > 0 ? dx[i] : 0"
           "dx[i] = std::max(dx[i], 0.0f)")
wick_plant(overflow 4 "largest logit" "largest = std::max(largest, z[row + k])" "largest = 0")
wick_plant(stale_gradient 5 "back to zeros" "parameter.grad[i] = 0" "")
wick_plant(overlap 6 "gradient for x of patches" "dx[starts[k] + i] += dy[k * channels + i]"
           "dx[starts[k] + i] = dy[k * channels + i]")
wick_plant(constant_statistics 7 "gradient for x of standardize.*depend on x too"
           "dx[i] = (dy[i] - shift[c] - y[i] * stretch[c]) * scale[c]" "dx[i] = dy[i] * scale[c]")
wick_plant(biased_variance 7 "or is 1 because it divides two ints"
           "running_variance[c] = 0.9f * running_variance[c] + 0.1f * variance[c] * count / (count - 1)"
           "running_variance[c] = 0.9f * running_variance[c] + 0.1f * variance[c]")

file(GENERATE OUTPUT planted.cpp CONTENT "${planted}")
add_executable(track_planted ${CMAKE_CURRENT_BINARY_DIR}/planted.cpp)
target_include_directories(track_planted PRIVATE ${lessons_folder}/track/solutions)
target_link_libraries(track_planted PRIVATE track_checks)
set_target_properties(track_planted PROPERTIES EXPORT_COMPILE_COMMANDS OFF)  # nothing to lint

wick_limit_test_times()
