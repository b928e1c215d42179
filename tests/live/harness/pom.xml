<?xml version="1.0" encoding="UTF-8"?>
<!-- Names the Storm that the live tests run. Nothing is built from this file. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>fairweather</groupId>
  <artifactId>live-storm</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <properties>
    <storm.version>2.8.3</storm.version>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.apache.storm</groupId>
      <artifactId>storm-server</artifactId>
      <version>${storm.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.storm</groupId>
      <artifactId>storm-client</artifactId>
      <version>${storm.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.storm</groupId>
      <artifactId>storm-core</artifactId>
      <version>${storm.version}</version>
      <exclusions>
        <!-- No daemon needs it, and it depends on an artifact from another repository. -->
        <exclusion>
          <groupId>org.apache.storm</groupId>
          <artifactId>storm-clojure</artifactId>
        </exclusion>
        <!-- Kerberos for the UI. It brings a second logging back end. -->
        <exclusion>
          <groupId>org.apache.hadoop</groupId>
          <artifactId>hadoop-auth</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>
</project>
