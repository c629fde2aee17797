#include "tools/cache/redis.hpp"

#include <fmt/core.h>
#include <hiredis/hiredis.h>
#include <poll.h>

#include <csignal>
#include <span>

#include "jit/error.hpp"
#include "jit/words.hpp"

namespace gemmjit {
namespace {

using Clock = std::chrono::steady_clock;

// The message never repeats the URL, any part of which may be a misplaced password.
[[noreturn]] void bad_url(std::string_view why) {
  throw Error(Cause::invalid_argument,
              fmt::format("the URL {}; it should be redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]", why));
}

std::string percent_decoded(std::string_view text) {
  std::string decoded(take_until(text, "%"));
  while (!text.empty()) {
    const std::string_view part = take_until(text, "%");
    unsigned char byte = 0;
    if (part.size() < 2 || std::from_chars(part.data(), part.data() + 2, byte, 16).ptr != part.data() + 2) {
      bad_url("has a % that is not followed by two hex digits");
    }
    decoded.append(1, static_cast<char>(byte)).append(part.substr(2));
  }
  return decoded;
}

int number_in_url(std::string_view text, int absent, int most, std::string_view why) {
  const int number = text.empty() ? absent : to_number<int>(text).value_or(-1);
  if (number < 0 || number > most) bad_url(why);
  return number;
}

redisContext* connect_to(const RedisUrl& url, std::chrono::milliseconds timeout) {
  const timeval limit{.tv_sec = timeout.count() / 1000, .tv_usec = timeout.count() % 1000 * 1000};
  redisContext* context = redisConnectWithTimeout(url.host.c_str(), url.port, limit);
  if (context != nullptr && context->err == 0) redisSetTimeout(context, limit);
  return context;
}

}  // namespace

RedisUrl parse_redis_url(std::string_view text) {
  const std::string_view scheme = take_until(text, "://");
  if (scheme == "rediss" || scheme == "valkeys")
    bad_url("asks for TLS, which needs a tunnel such as ssh -L or stunnel");
  if (scheme != "redis" && scheme != "valkey") bad_url("does not start with redis://");
  RedisUrl url;
  if (const size_t at = text.rfind('@'); at != std::string_view::npos) {
    std::string_view login = text.substr(0, at);
    if (login.find(':') != std::string_view::npos) url.user = percent_decoded(take_until(login, ":"));
    url.password = percent_decoded(login);
    text.remove_prefix(at + 1);
  }
  std::string_view address = take_until(text, "/");
  if (address.starts_with('[')) {  // IPv6
    url.host = take_until(address, "]").substr(1);
    take_until(address, ":");
  } else {
    url.host = take_until(address, ":");
  }
  if (url.host.empty() || url.host.find_first_of("?=#") != std::string::npos) bad_url("names no host");
  url.port = number_in_url(address, url.port, 65535, "has a bad port");
  url.database = number_in_url(text, 0, 1 << 30, "has a bad database number");
  return url;
}

Redis::Redis(RedisUrl url, std::chrono::milliseconds timeout)
    : url_(std::move(url)), timeout_(timeout), context_(connect_to(url_, timeout), redisFree) {
  std::signal(SIGPIPE, SIG_IGN);  // hiredis writes to a socket that the server may have closed
  if (!context_ || context_->err != 0) fail(fmt::format("cannot be reached: {}", context_ ? context_->errstr : ""));
  if (!url_.user.empty()) {
    expect({"AUTH", url_.user, url_.password}, "OK");
  } else if (!url_.password.empty()) {
    expect({"AUTH", url_.password}, "OK");
  }
  expect({"PING"}, "PONG");
  if (url_.database != 0) expect({"SELECT", std::to_string(url_.database)}, "OK");
}

std::string Redis::name() const { return fmt::format("{}:{}", url_.host, url_.port); }

void Redis::fail(const std::string& what) const {
  throw Error(Cause::internal, fmt::format("the server at {} {}", name(), what));
}

Redis::Reply Redis::run(const Words& command) {
  std::vector<const char*> words;
  std::vector<size_t> sizes;
  for (const std::string& word : command) {
    words.push_back(word.data());
    sizes.push_back(word.size());
  }
  redisContext* context = context_.get();
  redisAppendCommandArgv(context, static_cast<int>(words.size()), words.data(), sizes.data());

  // hiredis's own timeout is for each read, so a server that trickles could hold us for ever.
  const auto deadline = Clock::now() + timeout_;
  void* reply = nullptr;
  for (int sent = 0; reply == nullptr;) {
    pollfd socket{.fd = context->fd, .events = static_cast<short>(sent != 0 ? POLLIN : POLLOUT)};
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    if (left <= 0 || poll(&socket, 1, static_cast<int>(left)) == 0) {
      fail(fmt::format("did not answer {} in {:g} s", command[0], std::chrono::duration<double>(timeout_).count()));
    }
    if (sent == 0) {
      redisBufferWrite(context, &sent);
    } else if (redisBufferRead(context) == REDIS_OK) {
      redisGetReplyFromReader(context, &reply);
    }
    if (context->err == REDIS_ERR_PROTOCOL) fail("does not speak the Redis protocol");
    if (context->err != 0) fail(fmt::format("cannot be reached: {}", context->errstr));
  }
  return {static_cast<redisReply*>(reply), freeReplyObject};
}

void Redis::check(const redisReply& reply, int type, const Words& command) const {
  if (reply.type == type) return;
  if (reply.type != REDIS_REPLY_ERROR) fail(fmt::format("gave an answer to {} that makes no sense", command[0]));
  std::string message(reply.str, reply.len);
  // A server may repeat what it was sent.
  const bool shows_password = !url_.password.empty() && message.find(url_.password) != std::string::npos;
  if (command[0] == "AUTH") fail("refused the user or password");
  if (message.starts_with("NOAUTH")) fail("wants a password: put it in the URL or in GEMMJIT_REDIS_PASSWORD");
  fail(fmt::format("refused {}{}", command[0], shows_password ? "" : ": " + quote(message)));
}

void Redis::expect(const Words& command, std::string_view status) {
  const Reply reply = run(command);
  check(*reply, REDIS_REPLY_STATUS, command);
  if (reply->str != status) fail(fmt::format("gave an answer to {} that makes no sense", command[0]));
}

std::string Redis::string(const Words& command) {
  const Reply reply = run(command);
  check(*reply, REDIS_REPLY_STRING, command);
  return {reply->str, reply->len};
}

std::vector<std::string> Redis::strings(const Words& command) {
  const Reply reply = run(command);
  check(*reply, REDIS_REPLY_ARRAY, command);
  std::vector<std::string> result;
  for (const redisReply* element : std::span(reply->element, reply->elements)) {
    check(*element, REDIS_REPLY_STRING, command);
    result.emplace_back(element->str, element->len);
  }
  return result;
}

std::vector<int64_t> Redis::integers(const Words& command) {
  const Reply reply = run(command);
  check(*reply, REDIS_REPLY_ARRAY, command);
  std::vector<int64_t> result;
  for (const redisReply* element : std::span(reply->element, reply->elements)) {
    check(*element, REDIS_REPLY_INTEGER, command);
    result.push_back(element->integer);
  }
  return result;
}

}  // namespace gemmjit
