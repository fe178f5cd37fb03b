#include <gtest/gtest.h>

#include "limits/bucket_set.hpp"

namespace copilot_guard::limits {
namespace {

constexpr Nanoseconds kSecond = 1'000'000'000;
constexpr Nanoseconds kStart = 1000 * kSecond;
constexpr Rate kSixPerMinute{6, 60 * kSecond};

int drain(BucketSet& buckets, std::uint64_t key, const Rate& rate, Nanoseconds now) {
  int taken = 0;
  while (buckets.take(key, rate, now) == 0) ++taken;
  return taken;
}

TEST(Buckets, TheWholeBudgetMayComeAsOneBurst) {
  for (const std::int64_t budget : {0, 1, 7, 600, 100003}) {
    BucketSet buckets;
    EXPECT_EQ(drain(buckets, 1, {budget, 60 * kSecond}, kStart), budget);
  }
}

TEST(Buckets, TheStatedWaitIsExactlyEnough) {
  BucketSet buckets;
  drain(buckets, 1, kSixPerMinute, kStart);
  EXPECT_EQ(buckets.take(1, kSixPerMinute, kStart), 10 * kSecond);
  EXPECT_EQ(buckets.take(1, kSixPerMinute, kStart, 3), 30 * kSecond);
  EXPECT_EQ(drain(buckets, 1, kSixPerMinute, kStart + 10 * kSecond - 1), 0);
  EXPECT_EQ(drain(buckets, 1, kSixPerMinute, kStart + 10 * kSecond), 1);
  EXPECT_EQ(drain(buckets, 1, kSixPerMinute, kStart + 500 * kSecond), 6);
}

TEST(Buckets, AFloodOfKeysNeverRefillsASpentBucket) {
  BucketSet buckets;
  drain(buckets, 1, kSixPerMinute, kStart);
  for (std::uint64_t key = 2; key < 100000; ++key) buckets.take(key, kSixPerMinute, kStart);
  EXPECT_EQ(drain(buckets, 1, kSixPerMinute, kStart), 0);
  EXPECT_EQ(drain(buckets, 100001, kSixPerMinute, kStart + 60 * kSecond), 6);
}

TEST(Buckets, NewcomersAreAdmittedPastTheNumberOfSlots) {
  BucketSet buckets;
  for (std::uint64_t key = 1; key <= 150; ++key) EXPECT_EQ(buckets.take(key, kSixPerMinute, kStart), 0);
}

TEST(Buckets, AClockSetBackCostsOneWindowAtMost) {
  BucketSet buckets;
  drain(buckets, 1, kSixPerMinute, kStart);
  EXPECT_EQ(buckets.take(1, kSixPerMinute, kSecond), 10 * kSecond);
  EXPECT_EQ(drain(buckets, 1, kSixPerMinute, 61 * kSecond), 6);
}

}  // namespace
}  // namespace copilot_guard::limits
