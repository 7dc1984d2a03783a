//go:build same && linux

package same

import "testing"

// mavenProject takes its plugins from the repository that Debian's packages make.
const mavenProject = `
mkdir -p .mvn src/main/java src/main/resources; echo hello >src/main/resources/greeting
echo 'public class App { public static void main(String[] a) { System.out.println("built"); } }' >src/main/java/App.java
echo "-Duser.home=$HOME -XX:TieredStopAtLevel=1" >.mvn/jvm.config
echo '<settings><mirrors><mirror><id>debian</id><mirrorOf>*</mirrorOf>
<url>file:///usr/share/maven-repo</url></mirror></mirrors></settings>' >settings.xml
plugin() {
	version=$(ls /usr/share/maven-repo/org/apache/maven/plugins/maven-$1-plugin | grep '^[0-9.]*$' | sort -V | tail -1)
	echo "<plugin><artifactId>maven-$1-plugin</artifactId><version>$version</version><dependencies><dependency>"
	echo "<groupId>org.codehaus.plexus</groupId><artifactId>plexus-utils</artifactId><version>2.x</version>"
	echo "</dependency></dependencies></plugin>"
}
echo "<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId><artifactId>app</artifactId><version>1</version>
<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
<build><plugins>$(plugin resources; plugin compiler; plugin jar; plugin clean)</plugins></build></project>" >pom.xml
`

func TestMaven(t *testing.T) {
	const build = "mvn -B -q -s settings.xml clean compile jar:jar; java -cp target/app-1.jar App"
	volatile := []string{"target/*.jar", "target/maven-archiver/*"}
	compare(t, "mvn /usr/share/maven-repo/org/apache/maven/plugins/maven-compiler-plugin",
		job{name: "first-build", setup: mavenProject, script: build, volatile: volatile},
		job{name: "next-build", setup: mavenProject + build, script: build, volatile: volatile},
	)
}
