#include "coordinator/frontends/postgres/settings.h"

#include <array>

#include "common/text.h"
#include "common/version.h"
#include "coordinator/frontends/postgres/sql_error.h"

namespace bobbin::postgres {
namespace {

constexpr std::string_view kJobPrefix = "bobbin.";
constexpr size_t kMostSettings = 100;

/// Gives the value as it is kept; nothing if it is not allowed.
using Check = std::optional<std::string> (*)(const std::string& lowerCase);

std::optional<std::string> checkSwitch(const std::string& value) {
  if (value == "on" || value == "true" || value == "yes" || value == "1") return "on";
  return value == "off" || value == "false" || value == "no" || value == "0" ? std::optional("off") : std::nullopt;
}

std::optional<std::string> checkEncoding(const std::string& value) {
  // node's driver sends it in quotes. SQL_ASCII asks for the bytes as they are.
  if (value == "utf8" || value == "utf-8" || value == "'utf-8'" || value == "unicode") return "UTF8";
  return value == "sql_ascii" ? std::optional("SQL_ASCII") : std::nullopt;
}

std::optional<std::string> checkDateStyle(const std::string& value) {
  return value.starts_with("iso") ? std::optional("ISO, MDY") : std::nullopt;
}

std::optional<std::string> checkIsolation(const std::string& value) {
  const bool isLevel =
      value == "read committed" || value == "read uncommitted" || value == "repeatable read" || value == "serializable";
  return isLevel ? std::optional(value) : std::nullopt;
}

/// A bare number is of milliseconds.
Duration durationOf(std::string text) {
  std::erase(text, ' ');
  if (text.ends_with("min")) text.resize(text.size() - 2);
  return parseDuration(toInteger<uint32_t>(text) ? text + "ms" : text);
}

std::optional<std::string> checkTimeout(const std::string& value) {
  return durationOf(value) == Duration::zero() ? "0" : value;
}

struct KnownSetting {
  enum class Values : uint8_t { Any, OnlyDefault, Checked };

  std::string_view name;
  std::string_view initial;
  bool isReported = false;
  Values values = Values::Any;
  Check check = nullptr;
};

using enum KnownSetting::Values;
constexpr auto kKnownSettings = std::to_array<KnownSetting>({
    {"application_name", "", true},
    {"client_encoding", "UTF8", true, Checked, checkEncoding},
    {"DateStyle", "ISO, MDY", true, Checked, checkDateStyle},
    {"default_transaction_read_only", "off", true, Checked, checkSwitch},
    {"in_hot_standby", "off", true, OnlyDefault},
    {"integer_datetimes", "on", true, OnlyDefault},
    {"IntervalStyle", "postgres", true, OnlyDefault},
    {"is_superuser", "off", true, OnlyDefault},
    {"server_encoding", "UTF8", true, OnlyDefault},
    {"server_version", "", true, OnlyDefault},
    {"session_authorization", "", true, OnlyDefault},
    {"standard_conforming_strings", "on", true, OnlyDefault},
    {Settings::kTimeZone, "UTC", true},
    {"bytea_output", "hex", false, OnlyDefault},
    {"client_min_messages", "notice"},
    {"default_table_access_method", "heap", false, OnlyDefault},
    {"default_transaction_isolation", "read committed", false, Checked, checkIsolation},
    {"max_identifier_length", "63", false, OnlyDefault},
    {"max_index_keys", "32", false, OnlyDefault},
    {"server_version_num", "150000", false, OnlyDefault},
    {"statement_timeout", "0", false, Checked, checkTimeout},
    {"transaction_isolation", "", false, Checked, checkIsolation},
    {"transaction_read_only", "", false, Checked, checkSwitch},
    // These change nothing: floats always have all their digits, and a session holds no lock.
    {"extra_float_digits", "1"},
    {"idle_in_transaction_session_timeout", "0"},
    {"jit", "off"},
    {"lock_timeout", "0"},
    {"synchronous_commit", "on"},
});

const KnownSetting* findKnown(std::string_view name) {
  const std::string lower = toLower(name);
  const auto* found = std::ranges::find_if(kKnownSettings, [&](const KnownSetting& each) {
    return each.name.size() == lower.size() && toLower(each.name) == lower;
  });
  return found == kKnownSettings.end() ? nullptr : found;
}

}  // namespace

bool Settings::has(std::string_view name) { return findKnown(name) || name.find('.') != std::string_view::npos; }

void Settings::set(std::string_view name, const std::optional<std::string>& value, bool isLocal) {
  const KnownSetting* known = findKnown(name);
  const std::string key = known ? std::string(known->name) : toLower(name);
  const bool isForJob = key.starts_with(kJobPrefix);
  if (const StringMap keys = JobSettings::defaults(); isForJob && !keys.contains(key.substr(kJobPrefix.size()))) {
    std::vector<std::string> names;
    for (const auto& entry : keys) names.push_back(std::string(kJobPrefix) + entry.first);
    throw SqlError(state::kUnknownObject, "unrecognized configuration parameter \"{}\"; did you mean \"{}\"?",
                   key.substr(0, 100), nearest(key.substr(0, 100), names));
  }
  std::optional<std::string> kept = value                    ? value
                                    : atLogin_.contains(key) ? std::optional(atLogin_.at(key))
                                                             : std::nullopt;
  if (key.size() + kept.value_or("").size() > JobSpec::kMaxLabelBytes ||
      (given().size() >= kMostSettings && !given().contains(key)))
    throw SqlError(state::kOverLimit, "a session may have {} settings, of {} bytes each", kMostSettings,
                   JobSpec::kMaxLabelBytes);
  if (value && isForJob) JobSettings::parse({{key.substr(kJobPrefix.size()), *value}});
  if (value && known && known->values != Any) {
    kept = known->check                           ? known->check(toLower(*value))
           : toLower(*value) == toLower(get(key)) ? std::optional(get(key))
                                                  : std::nullopt;
    if (!kept)
      throw SqlError(state::kBadValue, "Bobbin does not take \"{}\" for {}, which is \"{}\"", *value, key, get(key));
  }
  local_.erase(key);
  if (isLocal || (known && key.starts_with("transaction_"))) {
    local_[key] = kept ? *kept : Settings(fixed_).get(key);
  } else if (kept) {
    session_[key] = *kept;
  } else {
    session_.erase(key);
  }
}

void Settings::resetAll() {
  session_ = atLogin_;
  std::erase_if(local_, [](const auto& entry) { return !entry.first.starts_with("transaction_"); });
}

std::string Settings::get(const std::string& name) const {
  for (const StringMap* values : {&fixed_, &local_, &session_}) {
    if (const auto found = values->find(name); found != values->end()) return found->second;
  }
  if (name.starts_with(kJobPrefix)) return JobSettings::defaults().at(name.substr(kJobPrefix.size()));
  const auto* known = std::ranges::find(kKnownSettings, name, &KnownSetting::name);
  if (known == kKnownSettings.end()) return "";
  if (name == "server_version") return fmt::format("15.0 (Bobbin {}, DuckDB {})", kVersion, kDuckDbVersion);
  return name.starts_with("transaction_") ? get("default_" + name) : std::string(known->initial);
}

StringMap Settings::given() const {
  StringMap values = local_;
  values.insert(session_.begin(), session_.end());
  return values;
}

std::vector<ClientSetting> Settings::all() const {
  StringMap values = given();
  values.insert(fixed_.begin(), fixed_.end());
  for (const KnownSetting& known : kKnownSettings) values.emplace(known.name, get(std::string(known.name)));
  for (const auto& [name, value] : JobSettings::defaults()) values.emplace(std::string(kJobPrefix) + name, value);
  std::vector<ClientSetting> list;
  for (auto& [name, value] : values) list.push_back({name, std::move(value)});
  return list;
}

StringMap Settings::reported() const {
  StringMap values;
  for (const KnownSetting& known : kKnownSettings) {
    if (known.isReported) values.emplace(known.name, get(std::string(known.name)));
  }
  return values;
}

StringMap Settings::forJob() const {
  StringMap values;
  for (const auto& [name, value] : given()) {
    if (name.starts_with(kJobPrefix)) values[name.substr(kJobPrefix.size())] = value;
  }
  return values;
}

std::optional<Duration> Settings::statementTimeout() const {
  const std::string value = get("statement_timeout");
  return value == "0" ? std::nullopt : std::optional(durationOf(value));
}

}  // namespace bobbin::postgres
