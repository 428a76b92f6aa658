#include "connectors/kafka/properties.h"
#include "support/testing.h"

namespace freshet::connectors::kafka {
namespace {

TEST(KafkaProperties, TwoEscapesMayMakeOneCharacter) {
  EXPECT_EQ(parse_properties(R"(client.id=a\u00e9\uD83D\uDE00b\u12)").at("client.id"), "aé😀bu12");
  EXPECT_THAT([] { parse_properties(R"(client.id=\uD83D)"); }, fails_with(ErrorKind::user, "half of a character"));
}

}  // namespace
}  // namespace freshet::connectors::kafka
