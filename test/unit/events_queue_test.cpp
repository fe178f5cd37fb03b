#include <gtest/gtest.h>

#include <thread>

#include "events/store/queue.hpp"

namespace copilot_guard::events {
namespace {

using Texts = std::vector<std::string>;

TEST(Queue, KeepsEntriesUntilTheyArePopped) {
  std::vector<std::uint64_t> words(16);
  Queue queue(words);
  ASSERT_TRUE(queue.push("one") && queue.push("eight by") && queue.push("three"));
  EXPECT_EQ(queue.peek(2), (Texts{"one", "eight by"}));
  queue.pop(1);
  EXPECT_EQ(queue.peek(9), (Texts{"eight by", "three"}));
  queue.pop(9);
  EXPECT_EQ(queue.used_bytes(), 0U);
}

TEST(Queue, RefusesWhatDoesNotFitAndLosesNothingElse) {
  std::vector<std::uint64_t> words(4);
  Queue queue(words);
  EXPECT_FALSE(queue.push(""));
  EXPECT_FALSE(queue.push(std::string(25, 'x')));
  EXPECT_TRUE(queue.push(std::string(24, 'x')));
  EXPECT_FALSE(queue.push("y"));
  EXPECT_EQ(queue.peek(9), Texts{std::string(24, 'x')});
}

TEST(Queue, WrapsAtEveryOffset) {
  std::vector<std::uint64_t> words(7);
  Queue queue(words);
  for (int round = 0; round < 1000; ++round) {
    std::string text;
    for (int i = 0; i <= round % 47; ++i) text += static_cast<char>(round + i);
    ASSERT_TRUE(queue.push(text));
    ASSERT_EQ(queue.peek(2), Texts{text});
    queue.pop(1);
  }
}

TEST(Queue, StopsAtALengthThatWasWrittenOver) {
  for (const std::uint64_t length : {std::uint64_t{0}, std::uint64_t{9}, ~std::uint64_t{0}}) {
    std::vector<std::uint64_t> words(16);
    Queue queue(words);
    ASSERT_TRUE(queue.push("one") && queue.push("two"));
    words[2] = length;
    EXPECT_EQ(queue.peek(9), Texts{"one"});
    queue.pop(9);
    EXPECT_EQ(queue.used_bytes(), 16U);
  }
}

TEST(Queue, DeliversEachProducersEntriesOnceAndInOrder) {
  constexpr int kProducers = 4;
  constexpr int kEntries = 5000;
  std::vector<std::uint64_t> words(1021);
  Queue queue(words);
  const auto entry = [](int producer, int number) {
    return std::to_string(producer) + std::string(number % 40, '.') + std::to_string(number);
  };
  std::vector<std::jthread> producers;
  producers.reserve(kProducers);
  for (int producer = 0; producer < kProducers; ++producer) {
    producers.emplace_back([&, producer] {
      for (int number = 0; number < kEntries; ++number) {
        while (!queue.push(entry(producer, number))) std::this_thread::yield();
      }
    });
  }
  std::vector<int> next(kProducers);
  for (int received = 0; received < kProducers * kEntries; std::this_thread::yield()) {
    const Texts texts = queue.peek(64);
    for (const std::string& text : texts) EXPECT_EQ(text, entry(text[0] - '0', next.at(text[0] - '0')++));
    queue.pop(texts.size());
    received += static_cast<int>(texts.size());
  }
  EXPECT_EQ(queue.used_bytes(), 0U);
}

}  // namespace
}  // namespace copilot_guard::events
