freshet_layer(aws USES base LINKS aws-cpp-sdk-core aws-cpp-sdk-sns aws-cpp-sdk-sts aws-cpp-sdk-secretsmanager re2::re2)
