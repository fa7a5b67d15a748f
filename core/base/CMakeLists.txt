carina_library(base Boost::headers fmt::fmt Threads::Threads)
