#include "aws/faults.h"

#include <re2/re2.h>

#include <cctype>
#include <map>

#include "base/error.h"
#include "base/ids.h"

namespace freshet::aws {
namespace {

std::string_view word_after(std::string_view text, std::string_view label) {
  const size_t start = text.find(label);
  if (start == std::string_view::npos) return "";
  text.remove_prefix(start + label.size());
  if (text.starts_with('"')) return text.substr(1, text.find('"', 1) - 1);
  return text.substr(0, text.find(' '));
}

// Short secrets are hidden only where they stand alone, or other words would have holes that give them away.
void hide(std::string& text, const std::string& secret) {
  constexpr std::string_view kHidden = "***";
  const auto is_in_word = [&](size_t index) {
    return index < text.size() && std::isalnum(static_cast<unsigned char>(text[index]));
  };
  if (secret.empty()) return;
  for (size_t at = text.find(secret); at != std::string::npos; at = text.find(secret, at)) {
    if (secret.size() < 8 && (is_in_word(at - 1) || is_in_word(at + secret.size()))) {
      ++at;
    } else {
      text.replace(at, secret.size(), kHidden);
      at += kHidden.size();
    }
  }
}

// The later lines of a complaint about a signature repeat the request, with its session token.
std::string cause_of(const Settings& settings, const Fault& fault) {
  std::string cause = fault.message;
  for (const std::string& secret :
       {settings.secret_access_key, settings.session_token, settings.access_key_id, settings.external_id}) {
    hide(cause, secret);
  }
  cause = cause.substr(0, cause.find('\n'));
  // With curl's timing in it, one fault would be reported as many.
  static const RE2 timing(R"( after \d+ ms)");
  RE2::GlobalReplace(&cause, timing, "");
  if (cause.ends_with('.')) cause.pop_back();
  return cause.empty() ? "the call failed" : cause;
}

std::string caller_of(const Settings& settings) {
  const std::string connection = settings.connection.empty() ? "" : " of the connection " + settings.connection;
  if (!settings.role_arn.empty()) return "role " + settings.role_arn + connection;
  return (settings.access_key_id.empty() ? "default AWS identity" : "access key") + connection;
}

std::string remedy(const Settings& settings, const Fault& fault, const Permission& permission) {
  static const std::map<std::string_view, std::string_view> remedies = {
      {"NoSuchBucket", "Check the bucket's name."},
      {"InvalidAccessKeyId", "Check the access key."},
      {"InvalidClientTokenId", "Check the access key."},
      {"UnrecognizedClientException", "Check the access key."},
      {"SignatureDoesNotMatch", "Check the secret access key."},
      {"InvalidSignatureException", "Check the secret access key."},
      {"PermanentRedirect", "Set REGION to the bucket's region."},
      {"AuthorizationHeaderMalformed", "Set REGION to the bucket's region."},
      {"ResourceNotFoundException", "Check the name and the region."},
      {"KMSAccessDeniedException", "Allow kms:Decrypt on the stream's key, in the caller's policy and in the key's."},
      {"KMSDisabledException", "Enable the stream's KMS key."},
      {"KMS.NotFoundException", "Check ENCRYPTION_KMS_KEY. A key of another account needs its full ARN."},
  };
  if (const auto found = remedies.find(fault.type); found != remedies.end()) return std::string(found->second);
  if (fault.kind == Fault::Kind::expired)
    return settings.role_arn.empty() ? "Renew the session token." : "The role's new sessions had expired too.";
  if (fault.kind != Fault::Kind::denied) return "";
  if (permission.action == "sts:AssumeRole") {
    return std::format(
        "{}, that the role's trust policy names the caller, and that the caller is allowed sts:AssumeRole on it.",
        settings.external_id.empty() ? "Set EXTERNAL_ID if the role needs one. Check AWS_ROLE"
                                     : "Check EXTERNAL_ID and AWS_ROLE");
  }
  return "Access was denied. " + describe_denial(settings, fault, denied_permission(fault, permission));
}

}  // namespace

bool should_retry(const Fault& fault, long retries) {
  return fault.is_transient() && retries < (fault.kind == Fault::Kind::unreachable ? 3 : 7);
}

std::chrono::milliseconds delay_before_retry(long retries) {
  const long least = 25L << retries;
  return std::chrono::milliseconds(least + static_cast<long>(random_bits() % least));
}

Permission denied_permission(const Fault& fault, Permission expected) {
  const std::string_view action = word_after(fault.message, "not authorized to perform: ");
  const std::string_view resource = word_after(fault.message, "on resource: ");
  if (action.empty()) return expected;
  return {std::string(action), resource.starts_with("arn:") ? std::string(resource) : std::move(expected.resource)};
}

std::string describe_denial(const Settings& settings, const Fault& fault, const Permission& missing) {
  std::string_view advice = "Allow that in its policy.";
  if (fault.message.contains("Lake Formation")) {
    advice = "Grant that in Lake Formation, which can deny what IAM allows.";
  } else if (fault.message.contains("explicit deny")) {
    advice = "Remove the policy statement that denies it.";
  } else if (missing.action.starts_with("kms:")) {
    advice = "Allow that in its policy and in the key's.";
  } else if (settings.role_arn.empty()) {
    advice = "Allow that in its policy or, if the resource is another account's, set AWS_ROLE to a role there.";
  }
  return std::format("The {} lacks {} on {}. {}", caller_of(settings), missing.action, missing.resource, advice);
}

std::string describe_fault(const Settings& settings, const Fault& fault, const Intent& intent) {
  const std::string action =
      intent.action + (settings.connection.empty() ? "" : " with the connection " + settings.connection);
  if (fault.kind == Fault::Kind::unreachable) {
    return std::format("Cannot {}: the connection to {} failed ({}). Check the network and the endpoint.", action,
                       intent.endpoint.empty() ? "AWS" : intent.endpoint, cause_of(settings, fault));
  }
  const std::string advice = remedy(settings, fault, intent.permission);
  return std::format("Cannot {}: {} ({}).{}{}", action, cause_of(settings, fault), fault.type,
                     advice.empty() ? "" : " ", advice);
}

void throw_fault(const Settings& settings, const Fault& fault, const Intent& intent) {
  throw Error(fault.is_transient() ? ErrorKind::transient : ErrorKind::user, describe_fault(settings, fault, intent));
}

}  // namespace freshet::aws
